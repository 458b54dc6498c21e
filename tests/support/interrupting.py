"""An interrupt at each line of some code in turn, since a real one may come at any."""

import itertools
import signal
import sys


def interrupt_each_line(action, folder, *, before=lambda: None, after=lambda: None):
    """Run `action` again and again, with SIGINT one line of `folder` later each time. Returns how often.

    It ends once `action` gets through or begins to wait; that wait is interrupted too.
    """
    for line in itertools.count():
        before()
        tracer = _Tracer(folder, line)
        sys.settrace(tracer)
        try:
            action()
        except KeyboardInterrupt:
            pass
        else:
            assert not tracer.has_fired, f"The interrupt at line {line} was lost."
        finally:
            sys.settrace(None)
        after()
        if not tracer.has_fired:
            break
    return line


class _Tracer:
    def __init__(self, folder, line):
        self.has_fired = False
        self._folder, self._line, self._lines = folder, line, itertools.count()

    def __call__(self, frame, event, _):
        if event == "line" and self._folder in frame.f_code.co_filename and next(self._lines) == self._line:
            self.has_fired = True
            signal.raise_signal(signal.SIGINT)
        elif frame.f_code.co_qualname.endswith("Host.wait") and not self.has_fired:
            signal.raise_signal(signal.SIGINT)
        return self
