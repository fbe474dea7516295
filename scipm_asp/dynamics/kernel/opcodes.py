"""What the kernel is told, and what it answers."""

from enum import IntEnum, auto


class Op(IntEnum):
    """A tape's operations. All but the first two are primitives of `expressions.derivative`."""

    MULTIPLY_ADD = 0  # c + a * b
    MULTIPLY_SUBTRACT = auto()  # c - a * b
    INVERSE = auto()
    SAFE_INVERSE = auto()
    MAGNITUDE = auto()
    POWER = auto()
    ROOT = auto()
    POSITIVE = auto()
    EXP = auto()
    LOG = auto()
    ABS = auto()
    SIN = auto()
    COS = auto()
    TANH = auto()
    ASINH = auto()
    MIN = auto()
    MAX = auto()
    IF = auto()


# How a simulation ended. These are floats because each lane has its own.
FINE, BLEW_UP, UNDEFINED, TOO_MANY_STEPS, ABANDONED, RESTLESS = 0.0, 1.0, 2.0, 3.0, 4.0, 5.0

REASONS = {
    BLEW_UP: "blew up: a state grew without bound",
    UNDEFINED: "undefined: an equation divided by zero or left its domain",
    TOO_MANY_STEPS: "too many steps: the solution oscillates or switches far faster than the data",
    RESTLESS: "no steady state: the system does not come to rest",
}
