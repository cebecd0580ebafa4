# shellcheck shell=bash
# Windows Python on Linux. It needs micromamba, and Debian's wine, wine64 and gcc-mingw-w64-x86-64-win32.
#
#   source scripts/_wine.sh FOLDER [VERSION]
#
# This sets up Wine and that Python (3.11 by default) in FOLDER, unless they are there already. It leaves the path of
# python.exe in $windows_python, and exports what `wine "$windows_python"` needs.

_wine_check_programs() {
  local program
  for program in wine micromamba x86_64-w64-mingw32-gcc; do
    if ! command -v "$program" >/dev/null; then
      echo "$program is not on PATH: install micromamba, wine, wine64 and gcc-mingw-w64-x86-64-win32" >&2
      return 2
    fi
  done
}

# Rust programs, such as uv, need ProcessPrng from a library that Wine 8 lacks.
_wine_build_bcryptprimitives() {
  x86_64-w64-mingw32-gcc -shared -o "$1" -x c - -ladvapi32 <<'SOURCE'
#include <windows.h>
#include <ntsecapi.h>

__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE buffer, SIZE_T size) {
    return RtlGenRandom(buffer, (ULONG)size);
}
SOURCE
}

_wine_make_prefix() {
  local library="$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll"
  [ -f "$WINEPREFIX/ready" ] && return
  wine winecfg -v win10 || return 3
  [ -f "$library" ] || _wine_build_bcryptprimitives "$library" || return 3
  touch "$WINEPREFIX/ready"
}

_wine_install_python() {
  local environment=$1 version=$2
  [ -f "$environment/ready" ] && return
  micromamba create --quiet --yes --prefix "$environment" --platform win-64 \
    --override-channels --channel conda-forge "python=$version" >&2 || return 3
  # micromamba puts pure packages in lib/, as on Linux, and Wine would take that folder for Lib/.
  rm -rf "${environment:?}/lib"
  touch "$environment/ready"
}

# Wine's services keep the pipes of the program that started them, and would start again for each program. Started
# here, they stay until a minute after the last one.
_wine_keep_running() {
  wineserver --persistent=60 </dev/null >/dev/null 2>&1 || true # it fails if it is running already
  wine cmd /c exit </dev/null >/dev/null 2>&1
}

_wine_set_up() {
  local folder version=${2:-3.11}
  if [ -z "${1:-}" ]; then
    echo "usage: source scripts/_wine.sh FOLDER [VERSION]" >&2
    return 2
  fi
  _wine_check_programs || return
  folder=$(mkdir -p "$1" && cd "$1" && pwd) || return 2
  local environment="$folder/python$version"
  export WINEPREFIX="$folder/prefix"
  export WINEDEBUG=-all
  export WINEPATH="Z:$environment;Z:$environment/Library/bin"
  _wine_make_prefix || return
  _wine_install_python "$environment" "$version" || return
  _wine_keep_running
  # shellcheck disable=SC2034  # for the script that sources this one
  windows_python="$environment/python.exe"
}

_wine_set_up "$@"
