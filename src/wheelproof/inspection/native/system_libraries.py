"""The libraries that every machine of a platform has, and those that only some have."""

import posixpath
import re

from wheelproof.inspection.native.image import PYTHON_DLL
from wheelproof.inspection.native.policies import guaranteed_libraries
from wheelproof.inspection.native.promises import Promise

MACOS_FOLDERS = ("/usr/lib/", "/System/Library/")
_LOADERS = {
    "glibc": re.compile(r"ld-linux.*|ld64\.so\.\d"),
    # musl's loader answers for all the libraries that glibc is split into.
    "musl": re.compile(r"ld-musl-.*|lib(c|pthread|rt|m|dl|util|xnet)\..*"),
}
_API_SETS = ("api-ms-", "ext-ms-")
_WINDOWS_NAMES = """
    aclui activeds adsldpc advapi32 advpack amsi apphelp atl audioses authz avicap32 avifil32 avrt bcp47langs bcrypt
    bcryptprimitives bluetoothapis bthprops cabinet cfgmgr32 chakra cldapi clusapi combase comctl32 comdlg32
    computecore computenetwork computestorage comsvcs coremessaging credui crypt32 cryptbase cryptdlg cryptnet cryptsp
    cryptui cryptxml cscapi d2d1 d3d10 d3d10_1 d3d10core d3d11 d3d11on12 d3d12 d3d8 d3d9 d3dcompiler_47 davclnt
    dbgcore dbgeng dbghelp dciman32 dcomp ddraw devobj dhcpcsvc dhcpcsvc6 dinput dinput8 directml dnsapi dpapi dsound
    dsparse dsrole dssenh dsuiext dwmapi dwrite dxcore dxdiagn dxgi dxva2 elscore esent evr faultrep fltlib fontsub
    fwpuclnt gdi32 gdiplus glu32 gpedit hhctrl hid hlink httpapi icm32 icu icuin icuuc ieframe imagehlp imm32 inetcomm
    iphlpapi iprop iscsidsc kernel32 kernelbase ksuser ktmw32 loadperf logoncli lz32 magnification mapi32 mf mfcore
    mfplat mfplay mfreadwrite mfsensorgroup mgmtapi mlang mmdevapi mpr mprapi msacm32 msasn1 mscms mscoree msctf
    msdelta msdmo msftedit mshtml msi msimg32 mspatcha msports mstask msvcirt msvcp_win msvcrt msvfw32 mswsock msxml3
    msxml6 mtxdm ncrypt ndfapi netapi32 netprofm netsh netutils newdev ninput normaliz nsi ntdll ntdsapi ntmarta
    ntshrui odbc32 odbcbcp odbccp32 offreg ole32 oleacc oleaut32 oledlg olepro32 opengl32 p2p pdh portabledeviceapi
    powrprof printui prntvpt profapi projectedfslib propsys psapi quartz query qwave rasapi32 rasdlg resutils riched20
    rometadata rpcns4 rpcrt4 rsaenh rstrtmgr rtutils rtworkq samcli scarddlg schannel sechost secur32 sensapi setupapi
    sfc shcore shdocvw shell32 shfolder shlwapi slc snmpapi spoolss srvcli sspicli sti sxs t2embed tapi32 taskschd tbs
    tdh traffic twinapi txfw32 ualapi ucrtbase uiautomationcore urlmon user32 userenv usp10 uxtheme version virtdisk
    vssapi wbemprox wcmapi webauthn webservices websocket wecapi wer wevtapi wimgapi winbio windowscodecs winhttp
    winhvemulation winhvplatform wininet winmm winscard winspool winsqlite3 winsta wintrust wintypes winusb wkscli
    wlanapi wldap32 wmi wmvcore wofutil ws2_32 wscapi wsdapi wslapi wsmsvc wsnmp32 wsock32 wtsapi32 xaudio2_8
    xaudio2_9 xinput1_4 xinput9_1_0 xmllite xolehlp xpsprint
"""
_WINDOWS = frozenset(_WINDOWS_NAMES.split())
_WITH_PYTHON = ("vcruntime140.dll", "vcruntime140_1.dll")
_DRIVER = re.compile(
    r"(lib)?(cuda|nvcuda|nvml|nvapi(64)?|nvidia-[\w-]+|nvcuvid|nvoptix|opencl|vulkan(-1)?|egl|glx|opengl|glesv2|gbm|drm\w*"
    r"|va(-\w+)?|amdhip64\w*|hsa-runtime64|ze_loader|ibverbs|rdmacm|mlx5)\..*",
    re.IGNORECASE,
)
_REDISTRIBUTABLE = re.compile(r"(msvc[pr]|vcomp|concrt|vccorlib|vcruntime|mfcm?)\d+(u|_\w+)?\.dll")


def is_guaranteed(name: str, promise: Promise) -> bool:
    if promise.system.name == "macOS":
        return name.startswith(MACOS_FOLDERS)
    if promise.system.name == "Windows":
        is_of_python = name in _WITH_PYTHON or bool(PYTHON_DLL.fullmatch(name))
        return is_of_python or name.startswith(_API_SETS) or name.partition(".")[0] in _WINDOWS
    if not promise.libc:
        return False
    return name in guaranteed_libraries(promise) or bool(_LOADERS[promise.libc].fullmatch(posixpath.basename(name)))


def usual_source(name: str) -> str | None:
    """What installs a library that many machines have, and that a wheel is not expected to bundle."""
    if _DRIVER.fullmatch(posixpath.basename(name)):
        return "a driver"
    if _REDISTRIBUTABLE.fullmatch(name):
        return "the Visual C++ Redistributable"
    return None
