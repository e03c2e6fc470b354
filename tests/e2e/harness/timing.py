"""Upper bounds on time that keep their teeth on a busy machine.

A busy machine only ever adds time, so a tight upper bound that holds in one of a few tries holds.
Only `timely` earns another try: any other assertion fails the test at once.
"""

import functools

TRIES = 4


class Late(AssertionError):
    pass


def timely(condition, detail=""):
    """Asserts something that a busy machine alone could make false."""
    if not condition:
        raise Late(detail)


def patient(test):
    """Runs the test again, a few times, while it fails only through `timely`."""
    @functools.wraps(test)
    def wrapper(*args, **fixtures):
        for _ in range(TRIES - 1):
            try:
                return test(*args, **fixtures)
            except Late:
                pass
        return test(*args, **fixtures)
    return wrapper
