"""Turns Ctrl-C, SIGTERM and SIGHUP into an exception, so that a command cleans up before it exits."""

import os
import signal
import sys
import time
import weakref
from types import FrameType
from typing import Any

_TERMINATION_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_RETRY_INTERVAL_SECONDS = 0.1
# The timeout of a cleanup step, such as a write to a stalled reader.
_CLEANUP_TIMEOUT_SECONDS = 5


class SignalInterrupt(BaseException):
    """Propagates through click, and through code that catches Exception."""


class SignalHandler:
    """Raises SignalInterrupt at the first signal. Further signals do not interrupt the cleanup."""

    def __init__(self) -> None:
        self.exit_code = 0
        self._pid = os.getpid()
        self._active_exceptions: weakref.WeakSet[SignalInterrupt] = weakref.WeakSet()
        self._raised_at = 0.0
        self._is_finished = False
        self._signal_numbers = [
            signal_number
            for signal_number in _TERMINATION_SIGNALS
            if signal.getsignal(signal_number) != signal.SIG_IGN
        ]

    def install_handlers(self) -> None:
        """Handle each termination signal that is not ignored."""
        sys.unraisablehook = _report_unraisable
        for signal_number in self._signal_numbers:
            signal.signal(signal_number, self._handle_signal)

    def restore_handlers(self) -> None:
        """Restore the default actions after the cleanup, so that a signal terminates the process at once."""
        self._is_finished = True
        signal.setitimer(signal.ITIMER_REAL, 0)
        for signal_number in self._signal_numbers:
            signal.signal(signal_number, signal.SIG_DFL)
        if self.exit_code:
            signal.signal(signal.SIGALRM, lambda *_: os._exit(self.exit_code))
            signal.alarm(_CLEANUP_TIMEOUT_SECONDS)

    def _handle_signal(self, signal_number: int, frame: FrameType | None) -> None:
        if os.getpid() != self._pid:
            os._exit(128 + signal_number)  # A forked worker, whose parent does the cleanup.
        if self._is_finished:
            return
        if not self.exit_code:
            self.exit_code = 128 + signal_number
            # Python drops an exception that arises in a finalizer, so it may have to be raised again.
            signal.signal(signal.SIGALRM, self._handle_signal)
            signal.setitimer(signal.ITIMER_REAL, _RETRY_INTERVAL_SECONDS, _RETRY_INTERVAL_SECONDS)
        if not self._active_exceptions or time.monotonic() > self._raised_at + _CLEANUP_TIMEOUT_SECONDS:
            raise self._track_exception(SignalInterrupt())

    def _track_exception(self, exception: SignalInterrupt) -> SignalInterrupt:
        self._active_exceptions.add(exception)
        self._raised_at = time.monotonic()
        return exception


def _report_unraisable(unraisable: Any) -> None:
    if unraisable.exc_type is not SignalInterrupt:
        sys.__unraisablehook__(unraisable)
