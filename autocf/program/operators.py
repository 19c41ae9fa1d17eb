"""What is known of TensorFlow's operations. One that is not listed may fail."""

from __future__ import annotations


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each element of the result follows from the same element of the inputs, which broadcast.
ELEMENTWISE = names("""
    Abs Acos Acosh Asin Asinh Atan Atanh Cast Ceil Cos Cosh Elu Erf Erfc Exp Expm1 Floor Identity Invert IsFinite
    IsInf IsNan LeakyRelu Lgamma Log Log1p LogicalNot Neg OnesLike Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid
    Sign Sin Sinh Snapshot Softplus Softsign Sqrt Square StopGradient Tan Tanh ZerosLike
    Add AddV2 Atan2 BitwiseAnd BitwiseOr BitwiseXor Div DivNoNan Equal FloorDiv FloorMod Greater GreaterEqual LeftShift
    Less LessEqual LogicalAnd LogicalOr Maximum Minimum Mod Mul MulNoNan NotEqual Pow RealDiv RightShift SelectV2
    SquaredDifference Sub TruncateDiv TruncateMod Xdivy Xlogy
    AddN EluGrad LeakyReluGrad ReciprocalGrad Relu6Grad ReluGrad RsqrtGrad SeluGrad SigmoidGrad SoftplusGrad SqrtGrad
    SoftsignGrad TanhGrad
    Digamma Erfinv PopulationCount PreventGradient Xlog1py Angle Complex ComplexAbs Conj Imag Real
""")
TRANSFORMS = names("FFT FFT2D IFFT IFFT2D")
REDUCTIONS = names("All Any ArgMax ArgMin Max Mean Min Prod Sum")
PRODUCTS = names("BatchMatMul BatchMatMulV2 BatchMatMulV3 Einsum MatMul")
CONVOLUTIONS = names("AvgPool Conv2D DepthwiseConv2dNative MaxPool")
DIVISIONS = names("Div FloorDiv FloorMod Mod TruncateDiv TruncateMod")
SCATTERS = names("TensorScatterAdd TensorScatterSub TensorScatterUpdate")

# Whether these fail follows from the shapes, and from the inputs at these positions, which give sizes or axes.
STRUCTURAL: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(ELEMENTWISE | PRODUCTS | CONVOLUTIONS | TRANSFORMS, ()),
    **dict.fromkeys(REDUCTIONS, (1,)),
    **dict.fromkeys(names("BiasAdd BiasAddGrad Bitcast IdentityN L2Loss LogSoftmax Pack Rank Select Shape"), ()),
    **dict.fromkeys(names("Cross Diag DiagPart ShapeN Size Softmax SoftmaxCrossEntropyWithLogits Squeeze Unpack"), ()),
    **dict.fromkeys(names("BroadcastTo Cumprod Cumsum ExpandDims OneHot Pad PadV2 Reshape ReverseV2 Tile"), (1,)),
    **dict.fromkeys(names("MirrorPad TopKV2 Transpose"), (1,)),
    **dict.fromkeys(names("MatrixBandPart Roll SplitV"), (1, 2)),
    **dict.fromkeys(names("Fill Split"), (0,)),
    "ConcatV2": (-1,),
    "MatrixDiagPartV3": (1,),
    "MatrixDiagV3": (1, 2, 3),
    "MatrixSetDiagV3": (2,),
    "Range": (0, 1, 2),
    "StatelessRandomUniformFullIntV2": (0, 3),
    "XlaDynamicSlice": (2,),
    "XlaDynamicUpdateSlice": (),
}
# These can also fail on the values in their other inputs.
CHECKED: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(SCATTERS | names("Assert CheckNumerics EnsureShape GatherNd ResourceGather"), ()),
    "GatherV2": (2,),
    "ScatterNd": (2,),
    "Slice": (2,),
    "SparseSoftmaxCrossEntropyWithLogits": (),
    "StridedSlice": (3,),
    "StridedSliceGrad": (0, 3),
    "UnsortedSegmentSum": (2,),
}
# The operations of the list and optional types.
CONTAINERS = names("""
    EmptyTensorList TensorListElementShape TensorListFromTensor TensorListGetItem TensorListLength TensorListPopBack
    TensorListPushBack TensorListReserve TensorListResize TensorListSetItem TensorListStack
    OptionalFromValue OptionalGetValue OptionalNone
""")

VARIABLE_READS = names("ReadVariableOp ResourceGather ResourceGatherNd VariableShape VarIsInitializedOp")
VARIABLE_WRITES = names("AssignAddVariableOp AssignSubVariableOp AssignVariableOp RngReadAndSkip")
CHECKS = names("Assert CheckNumerics CheckNumericsV2")
# Of those that TensorFlow calls stateful, these may go if nothing reads them.
DRAWS = names("""
    Multinomial ParameterizedTruncatedNormal RandomGamma RandomPoisson RandomPoissonV2 RandomShuffle
    RandomStandardNormal RandomUniform RandomUniformInt TruncatedNormal
""")
RANDOM_WORDS = "Random", "Rng", "Multinomial", "TruncatedNormal", "StatefulUniform", "StatefulStandardNormal"
LISTED = frozenset({*STRUCTURAL, *CHECKED, *CONTAINERS, *VARIABLE_READS, *VARIABLE_WRITES})
# These mark a part of the graph that TensorFlow itself rewrites before it runs it.
CLUSTER_ENDS = names("TPUReplicateMetadata XlaClusterOutput")
