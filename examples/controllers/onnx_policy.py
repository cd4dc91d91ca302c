"""An ONNX network drives the mountain car: rigloop run onnx_policy.py --plant mountain-car

For a network that you have trained, give `InferenceSession` its file in place of `model()`.
"""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper


def model():
    """One layer that scores reverse, coast and forward. Its weights push the way the car rolls."""
    weights = np.array([[0, 0, 0], [-1, 0, 1]], np.float32)
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["observation", "weights"], ["scores"])],
        "policy",
        [helper.make_tensor_value_info("observation", TensorProto.FLOAT, [1, 2])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [1, 3])],
        [numpy_helper.from_array(weights, "weights")],
    )
    versions = {"ir_version": 8, "opset_imports": [helper.make_opsetid("", 17)]}
    return helper.make_model(graph, **versions).SerializeToString()


class Policy:
    def __init__(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # More would spin, and take the loop's core.
        self.session = onnxruntime.InferenceSession(model(), options)

    def reset(self):
        self.act(np.zeros(2))  # The first call is the slow one.

    def act(self, measurements):
        (scores,) = self.session.run(None, {"observation": np.float32([measurements])})
        return float(scores.argmax() - 1)
