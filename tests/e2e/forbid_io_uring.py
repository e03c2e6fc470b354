"""Runs a command under a seccomp filter that forbids io_uring, as container runtimes do.

    python3 forbid_io_uring.py kill|errno COMMAND...
"""

import errno
import os
import sys

import seccomp

action = {"kill": seccomp.KILL_PROCESS, "errno": seccomp.ERRNO(errno.EPERM)}[sys.argv[1]]
rules = seccomp.SyscallFilter(seccomp.ALLOW)
for call in "setup", "enter", "register":
    rules.add_rule(action, "io_uring_" + call)
rules.load()
os.execvp(sys.argv[2], sys.argv[2:])
