"""Numbers that people write for a missing value, and how to write them as real values."""

GAP_CODES = (-999, -999.9, -999.99, -9999, -9999.9, -9999.99, -99999, -999999)
DOUBTFUL_CODES = (-99, -99.9, -99.99, -888, 999, 999.9, 9999, 9999.9, 99999, 999999)
CODES = GAP_CODES + DOUBTFUL_CODES
NO_CODE = "e0"  # A cell with this ending is the number itself. NumPy and NONMEM write a code as -9.99e+02.
