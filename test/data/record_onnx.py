"""Writes onnx_seeds/: small models that between them use each family of ops, for mutations."""

from pathlib import Path

import numpy as np
import onnx

HEADER = '<ir_version: 10, opset_import: ["" : 23, "local" : 1, "com.example" : 1]>'
GRAPHS = {
    "images": """g (float[1,2,4,4] x) => (float[?,?,?,?] y, int64[?,?,?,?] where) {
        a = Conv <pads = [1,1,1,1], group = 1, dilations = [1,1]> (x, filters, two)
        b = BatchNormalization(a, two, two, two, two)
        c, where = MaxPool <kernel_shape = [2,2], strides = [2,2], ceil_mode = 1> (b)
        d = ConvTranspose <strides = [2,2], output_padding = [1,0]> (c, filters)
        e = AveragePool <kernel_shape = [2,2], pads = [1,0,0,1]> (d)
        scales = Constant <value_floats = [1.0, 1.0, 0.5, 2.0]> ()
        f = Resize <mode = "cubic", antialias = 1> (e, , scales)
        grid = Transpose <perm = [0,2,3,1]> (f)
        h = GridSample <padding_mode = "reflection"> (x, grid)
        y = GroupNormalization <num_groups = 2> (h, two, two)
    }""",
    "tokens": """g (float[1,3,4] x, int64[2] at) => (float[?,?,?] y, float[?,?,?] h) {
        n = LayerNormalization(x, four)
        a = Attention <q_num_heads = 2, kv_num_heads = 2, is_causal = 1> (n, n, x)
        b = Gelu(a)
        c = Gather <axis = 1> (b, at)
        d, e = Split <axis = 2, num_outputs = 2> (c)
        , h = GRU <hidden_size = 2, direction = "reverse"> (d, gates, gates)
        sizes = Constant <value_ints = [0, -1, 2]> ()
        f = Reshape(e, sizes)
        pads = Constant <value_ints = [0, 1, -1, 0, 2, 1]> ()
        k = Pad <mode = "edge"> (f, pads)
        y = Einsum <equation = "abc,abd->acd"> (k, k)
    }""",
    "bytes": """g (float[2,4] x) => (float[?,?] y, int32[?,?] z) {
        q, scale, zero = DynamicQuantizeLinear(x)
        t = Transpose(q)
        z = MatMulInteger(q, t, zero, zero)
        p = QuantizeLinear <axis = 1> (x, four)
        y = DequantizeLinear <axis = 1> (p, four)
    }""",
    "control": """g (float[3,2] x, bool c, float[2] two) => (float[2] y, float[?,2] all) {
        total, all = Scan(two, x) <num_scan_inputs = 1, body = b (float[2] s, float[2] v)
                => (float[2] next, float[2] shown) {
            next = Add(s, v)
            shown = If(c) <then_branch = t () => (float[2] a) { a = local.F <alpha = 0.5> (next) },
                           else_branch = e () => (float[2] d) { d = Neg(two) }>
        }>
        parts = SplitToSequence <keepdims = 0> (all)
        count = SequenceLength(parts)
        y = Loop(count, c, total) <body = l (int64 i, bool on, float[2] sum)
                => (bool again, float[2] more) {
            again = Identity(on)
            item = SequenceAt(parts, i)
            more = Mul(sum, item)
        }>
        unused = com.example.Mystery(x)
    }
    <domain: "local", opset_import: ["" : 23]>
    F <alpha> (v) => (r) { r = LeakyRelu <alpha: float = @alpha> (v) }""",
}
SHAPES = {"filters": (2, 2, 3, 3), "two": (2,), "four": (4,), "gates": (1, 6, 2)}

folder = Path(__file__).with_name("onnx_seeds")
folder.mkdir(exist_ok=True)
for name, text in GRAPHS.items():
    model = onnx.parser.parse_model(f"{HEADER} {text}")
    for weights, shape in SHAPES.items():
        if weights in text:
            values = np.random.default_rng(0).uniform(0.1, 1, shape).astype(np.float32)
            model.graph.initializer.append(onnx.numpy_helper.from_array(values, weights))
    onnx.save(model, folder / f"{name}.onnx")
