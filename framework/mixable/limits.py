"""What mixable accepts. Input past a limit is refused with a message that names it."""

# Rules sum squares of squared errors, which must stay within float64.
LARGEST_VALUE = 1e50
# Integer targets pass through float64 in the engine.
LARGEST_INTEGER_ID = 2**53
NAME_LENGTH = 256
RECORD_BYTES = 1_000_000
VALUE_WIDTH = 10_000
