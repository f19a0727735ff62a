"""The one place that suits the work to the device. None of it changes what is computed."""

import functools
import math

import tensorflow as tf

# Environments. With fewer, handing work to a thread costs what it saves.
_WORTH_HALVING, _WORTH_HALVING_WITH_A_VAE = 32, 8
_CACHED_FRAMES, _GPU_FRAMES = 128, 8192
_GPU_STEPS = 128
_SCORED_FRAMES, _GPU_SCORED_FRAMES = 256, 1024
# What one forward pass may hold. Two run at a time.
PIECE_BYTES = 2**28


@functools.cache
def on_gpu() -> bool:
    return bool(tf.config.list_logical_devices("GPU"))


def name() -> str:
    if not on_gpu():
        return "CPU"
    for gpu in tf.config.get_visible_devices("GPU"):
        return str(tf.config.experimental.get_device_details(gpu).get("device_name", "GPU"))
    return "GPU"


def make_repeatable() -> None:
    """A GPU's fastest kernels add in any order, so a resumed run would drift."""
    if on_gpu():
        tf.config.experimental.enable_op_determinism()


def compiles_networks(has_images: bool = True, has_memory: bool = False) -> bool:
    """On a CPU, XLA's convolutions are several times slower than oneDNN's, and a small network
    with no memory gains less than compiling it costs."""
    return on_gpu() or (has_memory and not has_images)


def has_fast_strided_gradient() -> bool:
    """oneDNN's is slower than a matrix product with the same result."""
    return on_gpu()


def is_slow_on_one_frame() -> bool:
    """Without AVX-512, oneDNN convolves one frame twenty to a hundred times slower than two."""
    return not on_gpu()


def lets_shapes_vary(batch_size: int | None) -> bool:
    """XLA needs fixed shapes. So does a trace on one frame, which is how memory is estimated."""
    return batch_size != 1 and tf.__internal__.get_enclosing_xla_context() is None


def _fewest_pieces(count: int, most_in_one: int) -> int:
    return count // max(size for size in range(1, max(most_in_one, 1) + 1) if count % size == 0)


def acting_pieces(num_envs: int, bytes_per_frame: int, has_vae: bool) -> int:
    """How many equal pieces a rollout step's forward pass is cut into."""
    if num_envs * bytes_per_frame > 2 * PIECE_BYTES * (8 if on_gpu() else 1):
        return _fewest_pieces(num_envs, PIECE_BYTES // bytes_per_frame)
    worthwhile = num_envs >= (_WORTH_HALVING_WITH_A_VAE if has_vae else _WORTH_HALVING)
    return 2 if worthwhile and not on_gpu() else 1


def minibatch_pieces(sequences: int) -> int:
    """On a CPU, two halves side by side beat one whole spread over the cores."""
    return 2 if sequences % 2 == 0 and not on_gpu() else 1


def full_batch_pieces(sequences: int, length: int) -> int:
    """On a CPU, small pieces keep their activations in the processor's cache."""
    return _fewest_pieces(sequences, (_GPU_FRAMES if on_gpu() else _CACHED_FRAMES) // length)


def holds_at_once(learning_bytes: float) -> bool:
    """Whether a gradient that keeps so much can do without pieces."""
    return learning_bytes <= 8 * PIECE_BYTES


def scoring_block(bytes_per_frame: int) -> int:
    """The most frames that a policy is given at once."""
    most = _GPU_SCORED_FRAMES if on_gpu() else _SCORED_FRAMES
    return min(max(PIECE_BYTES // bytes_per_frame, 1), most)


def padded_size(count: int) -> int:
    """Code is generated for each batch size that is met, slowly on a GPU, so keep to a few."""
    return max(4 ** math.ceil(math.log(count, 4)), 64) if on_gpu() else -(-count // 32) * 32


def steps_per_call(bytes_per_step: int) -> int:
    """Of a VAE's training. A GPU would otherwise spend most of its time waiting for the host."""
    return min(max(PIECE_BYTES // bytes_per_step, 1), _GPU_STEPS) if on_gpu() else 1
