"""A Windows job object, which holds a process and all that it starts.

`taskkill /T` follows links from parent to child, so it misses a process whose parent has ended. That process would
outlive the run, and keep its environment from being removed.
"""

import ctypes
import sys
import time
import weakref
from ctypes import wintypes
from typing import Any

_BASIC_ACCOUNTING_INFORMATION = 1
_EXTENDED_LIMIT_INFORMATION = 9
_LIMIT_KILL_ON_JOB_CLOSE = 0x2000
_PROCESS_TERMINATE = 0x1
_PROCESS_SET_QUOTA = 0x100
_PROCESS_SUSPEND_RESUME = 0x800
_KILLED = 1  # the exit status, as from Popen.kill
_LONGEST_WAIT = 10
_PAUSE = 0.01

_kernel32: Any
_ntdll: Any
if sys.platform == "win32":
    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel32.CreateJobObjectW.restype = wintypes.HANDLE
    _kernel32.OpenProcess.restype = wintypes.HANDLE
    _ntdll = ctypes.WinDLL("ntdll")


class _BasicLimits(ctypes.Structure):
    _fields_ = (
        ("PerProcessUserTimeLimit", ctypes.c_int64),
        ("PerJobUserTimeLimit", ctypes.c_int64),
        ("LimitFlags", wintypes.DWORD),
        ("MinimumWorkingSetSize", ctypes.c_size_t),
        ("MaximumWorkingSetSize", ctypes.c_size_t),
        ("ActiveProcessLimit", wintypes.DWORD),
        ("Affinity", ctypes.c_size_t),
        ("PriorityClass", wintypes.DWORD),
        ("SchedulingClass", wintypes.DWORD),
    )


class _ExtendedLimits(ctypes.Structure):
    _fields_ = (
        ("BasicLimitInformation", _BasicLimits),
        ("IoInfo", ctypes.c_uint64 * 6),
        ("MemoryLimitsAndPeaks", ctypes.c_size_t * 4),
    )


class _Accounting(ctypes.Structure):
    _fields_ = (
        ("Times", ctypes.c_int64 * 4),
        ("TotalPageFaultCount", wintypes.DWORD),
        ("TotalProcesses", wintypes.DWORD),
        ("ActiveProcesses", wintypes.DWORD),
        ("TotalTerminatedProcesses", wintypes.DWORD),
    )


class Job:
    """Its processes also end when ours does, however that happens. Each method raises OSError if Windows refuses."""

    def __init__(self) -> None:
        self._handle = wintypes.HANDLE(_checked(_kernel32.CreateJobObjectW(None, None)))
        weakref.finalize(self, _kernel32.CloseHandle, self._handle).atexit = False  # clean-up at exit still needs it
        limits = _ExtendedLimits()
        limits.BasicLimitInformation.LimitFlags = _LIMIT_KILL_ON_JOB_CLOSE
        size = ctypes.sizeof(limits)
        _checked(
            _kernel32.SetInformationJobObject(self._handle, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), size)
        )

    def adopt_and_resume(self, pid: int) -> None:
        """Put a process that was created suspended in the job, and let it run."""
        access = _PROCESS_TERMINATE | _PROCESS_SET_QUOTA | _PROCESS_SUSPEND_RESUME
        inherit = False
        process = wintypes.HANDLE(_checked(_kernel32.OpenProcess(access, inherit, pid)))
        try:
            _checked(_kernel32.AssignProcessToJobObject(self._handle, process))
            # Popen has closed the handle of the first thread, which ResumeThread would need.
            if status := _ntdll.NtResumeProcess(process):
                raise OSError(None, f"it could not be resumed (status {status:#x})")
        finally:
            _kernel32.CloseHandle(process)

    def terminate(self) -> None:
        """End the processes and wait for that, since their files cannot be removed before."""
        _checked(_kernel32.TerminateJobObject(self._handle, _KILLED))
        deadline = time.monotonic() + _LONGEST_WAIT
        while self._count_processes() and time.monotonic() < deadline:
            time.sleep(_PAUSE)

    def _count_processes(self) -> int:
        accounting = _Accounting()
        size = ctypes.sizeof(accounting)
        query = _kernel32.QueryInformationJobObject
        _checked(query(self._handle, _BASIC_ACCOUNTING_INFORMATION, ctypes.byref(accounting), size, None))
        return int(accounting.ActiveProcesses)


def _checked(result: Any) -> Any:
    if sys.platform == "win32" and not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result
