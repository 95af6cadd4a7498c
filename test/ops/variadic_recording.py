"""Cases of ops with several lists among their inputs, where a graph must state every attribute."""

import tensorflow as tf
from recording import case
from tensorflow.python.framework import op_def_registry


def variadic_case(op, *inputs, open_shape=True, fails=False, ulps=0, **attrs):
    implied = {}
    for arg, given in zip(op_def_registry.get(op).input_arg, inputs, strict=True):
        items = given if isinstance(given, tuple) else [given]
        dtypes = [tf.constant(item).dtype for item in items]
        if arg.number_attr:
            implied[arg.number_attr] = len(dtypes)
        if arg.type_list_attr:
            implied[arg.type_list_attr] = dtypes
        if arg.type_attr and dtypes:
            implied[arg.type_attr] = dtypes[0]
    case(op, *inputs, open_shape=open_shape, fails=fails, ulps=ulps, implied=implied, **attrs)
