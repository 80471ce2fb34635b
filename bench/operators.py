"""The operators that a case may use, in the groups that the runner treats alike."""

from .reference import MATHS

ARG_REDUCTIONS = ("argmin", "argmax")
TOTALS = ("sum", "prod", "sum_squares")
REDUCTIONS = ("sum", "mean", "prod", "sum_squares", "min", "max", *ARG_REDUCTIONS, "var", "std")
SOFTMAXES = ("softmax", "log_softmax")
NORMS = ("layer_norm", "rms_norm")
# These scale each line along some axes by its own statistics.
NORMALIZATIONS = ("l2_normalize", *SOFTMAXES, *NORMS)
POOLS = ("max_pool", "avg_pool", "l2_pool")
CONVERSIONS = ("quantize", "dequantize", "astype")
ARITHMETIC = ("add", "subtract", "multiply", "divide", "minimum", "maximum")
COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
BINARY = (*ARITHMETIC, *COMPARISONS)
UNARY = (*MATHS, "power")
ELEMENTWISE = (*BINARY, "where", *UNARY)
MOVES = ("slice", "transpose", "reshape")
OPERATORS = (
    *(*REDUCTIONS, *NORMALIZATIONS, "batch_norm", "activate", *POOLS, "pad"),
    *(*CONVERSIONS, *ELEMENTWISE, *MOVES),
)

# These only choose among their inputs, and keep the codes of a quantized one.
CHOICES = ("min", "max", *ARG_REDUCTIONS, "max_pool", "pad", *MOVES)
CLAMPS = ("identity", "relu", "relu6", "clip")
ROUNDINGS = ("floor", "ceil", "rint")

STATISTICS = ("mean", "var", "gamma", "beta")
# The arrays that the runner draws unasked, for the steps that have them.
WEIGHTS = {"batch_norm": STATISTICS, "layer_norm": ("gamma", "beta"), "rms_norm": ("gamma",)}
# The fields in which a step gives the shape of an array to draw, in the order that kernels take.
MASKS = ("where", "condition")
OPERANDS = (*MASKS, "other")
