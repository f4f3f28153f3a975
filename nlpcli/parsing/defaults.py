"""Defaults and limits shared by the library and the commands, in a module without imports."""

MAX_LENGTH = 150
GRAMMARS = 8
VERTICAL = 2
HORIZONTAL = 1
ITERATIONS = 20

MAX_BEST = 10_000
MAX_ROUNDS = 7
MAX_GRAMMARS = 64
MAX_VERTICAL = 4
MAX_HORIZONTAL = 9
