"""ONNX Runtime, set up one way for every network."""

import os
from typing import TypeAlias

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike, NDArray

Network: TypeAlias = onnxruntime.InferenceSession
Floats = NDArray[np.float64]
_MOST_THREADS = 4  # the networks are too small to gain from more


def thread_count(configured: int | None) -> int:
    return configured or min(os.cpu_count() or 1, _MOST_THREADS)


def open_network(content: bytes, threads: int | None = None) -> Network:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count(threads)
    # Each network has its own threads, and spinning ones would take the cores from the next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Plans are kept for each input shape, and ours seldom repeat.
    options.enable_mem_pattern = False
    return Network(content, options, providers=["CPUExecutionProvider"])


def sigmoid(logits: ArrayLike) -> Floats:
    chances: Floats = 1 / (1 + np.exp(-np.clip(np.asarray(logits, np.float64), -50, 50)))
    return chances
