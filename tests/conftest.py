import os
import signal

# The tests already run on every core, where the spare threads of NumPy and PyTorch only spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# A shell starts background jobs with Ctrl-C ignored, and every child would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
