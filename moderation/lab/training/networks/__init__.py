"""The networks in torch, and their way to and from ONNX."""
