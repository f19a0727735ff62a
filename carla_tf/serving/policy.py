"""A trained policy, called with NumPy arrays."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError

from carla_tf import devices, format_1, formats, tensors
from carla_tf.errors import UserError
from carla_tf.serving import INSIDE, RECORD, SERVING

_DAMAGE = (OSError, ValueError, KeyError, IndexError, RuntimeError, DecodeError, tf.errors.OpError)


class Policy:
    """Wraps a `serving_default` signature and, if there is one, `inside`.

    Attributes:
      record: what it was trained on: the "agent", the "task", and under "test_tasks" the
        settings that each held-out variant changes.
      inputs: the names of those that it takes.
      weights: its variables, by name; in format 1, a list.
    """

    def __init__(self, signature: Any, inside: Any, record: dict[str, Any], weights: Any) -> None:
        self.signature, self._inside, self.record = signature, inside, record
        self.weights, self._specs = weights, signature.structured_input_signature[1]
        sizes = {name: tuple(spec.shape[1:]) for name, spec in self._specs.items()}
        self.image_shape, self.inputs = sizes.get("image"), frozenset(sizes)
        self.vector_size, self.state_size = (sizes.get(x, [0])[0] for x in ("vector", "state"))
        self.reads_context = "context" in sizes
        outputs = signature.structured_outputs
        self.num_actions = outputs["logits"].shape[-1] if "logits" in outputs else None
        self.action_shape = tuple(outputs["action"].shape[1:])

    @classmethod
    def load(cls, path: Path) -> Policy:
        record = formats.read_record(path / RECORD)
        try:
            loaded = tf.saved_model.load(str(path))
            signature = loaded.signatures[SERVING]
        except _DAMAGE as error:
            cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
            raise UserError(
                f"The SavedModel in {path} is half-written or damaged ({cause}). Export it again."
            ) from error
        record = format_1.export_record(record, signature.structured_input_signature[1])
        return cls(signature, loaded.signatures.get(INSIDE), record, loaded.weights)

    def signatures(self) -> dict[str, Any]:
        """For exporting."""
        return {SERVING: self._complete(), **({INSIDE: self._inside} if self._inside else {})}

    def _complete(self) -> Any:
        """`signature` itself, unless it is in format 1, which gave no sampled action."""
        if "sampled_action" in self.signature.structured_outputs:
            return self.signature

        def serve(**inputs: tf.Tensor) -> dict[str, tf.Tensor]:
            outputs = self.signature(**inputs)
            return {**outputs, "sampled_action": tensors.sampled_choice(outputs["logits"])}

        return tensors.graph(serve).get_concrete_function(**self._specs)

    def _checked(self, image: np.ndarray) -> np.ndarray:
        image = np.asarray(image)
        if image.dtype != np.uint8 or image.shape[1:] != self.image_shape:
            raise UserError(
                f"The policy takes a batch of uint8 images of shape {self.image_shape}, not "
                f"{image.dtype} {image.shape}. For one frame, pass image[None]."
            )
        return image

    def inside(self, image: np.ndarray) -> dict[str, np.ndarray]:
        """Whichever the agent has of "code", "attention", "roles" and "matches", for each frame."""
        if self._inside is None:
            raise UserError(
                f"This model of {self.record['agent']} shows no code, attention, roles or matches."
                + (
                    " If its agent has any, move saved_model/ out of its run's folder and repeat "
                    "the `train` command, which exports it again."
                )
                * (self.record.get("format_version") == 1)
            )
        outputs = self._inside(image=tf.constant(self._checked(image)))
        return {name: value.numpy() for name, value in outputs.items()}

    def __call__(
        self,
        image: np.ndarray | None = None,
        context: np.ndarray | None = None,
        state: np.ndarray | None = None,
        first: np.ndarray | None = None,
        **others: np.ndarray,
    ) -> dict[str, np.ndarray]:
        """Returns `action`, `sampled_action`, `value`, either `logits` or `mean` and `log_std`,
        and with memory the next `state`. docs/deployment.md has each input's meaning.

        Args:
          image: uint8 [batch, height, width, channels]; for a policy with none, the `vector`.
          context: indices into the training contexts, for a policy that is told them.
          state: the previous call's; leave it out at the start of an episode.
          first: whether each frame begins its episode, for a policy that acts on that.
          others: `vector`, `last_action` and `last_reward`, for a policy that takes them.
        """
        seen = "image" if self.image_shape else "vector"
        given = {seen: image, "context": context, "state": state, "first": first, **others}
        if given[seen] is None:
            raise UserError(f"This policy needs `{seen}`.")
        count = len(self._checked(image) if self.image_shape else given[seen])  # type: ignore[arg-type]
        if self.state_size and state is None:
            given["state"] = np.zeros((count, self.state_size), np.float32)
            if "last_action" in self._specs:  # Episodes begin, so there is no past to give.
                past = np.zeros((count, *self.action_shape)), np.zeros(count)
                given = dict(zip(("last_action", "last_reward"), past, strict=True)) | given
                given["first"] = np.ones(count, bool) if first is None else first
        if self.reads_context:
            slots = self.record["num_contexts"]
            if context is None or np.min(context) < 0 or np.max(context) >= slots:
                raise UserError(f"This policy needs `context`: indices from 0 to {slots - 1}.")
        return self.run({name: self._input(name, given.get(name), count) for name in self._specs})

    def _input(self, name: str, value: np.ndarray | None, count: int) -> np.ndarray:
        shape = (count, *self._specs[name].shape[1:])
        if value is None or np.shape(value) != shape:
            raise UserError(f"This policy needs `{name}`, of shape {shape} for a batch of {count}.")
        return np.asarray(value, self._specs[name].dtype.as_numpy_dtype)

    @functools.cached_property
    def _serve(self) -> Callable[[dict[str, np.ndarray]], dict[str, tf.Tensor]]:
        signature = self._complete()
        if devices.on_gpu():
            return tensors.graph(lambda inputs: signature(**inputs), jit_compile=True)
        # Matching arguments to a signature takes longer than a small network does.
        names = sorted(self._specs)
        return lambda inputs: signature._call_flat(
            [tf.constant(inputs[name]) for name in names], signature.captured_inputs
        )

    def run(self, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """With no checks: `inputs` has each of `self.inputs`, in its own type."""
        if self.image_shape and len(inputs["image"]) == 1 and devices.is_slow_on_one_frame():
            twice = self.run({name: np.repeat(inputs[name], 2, 0) for name in self._specs})
            return {name: value[:1] for name, value in twice.items()}
        outputs = self._serve({name: inputs[name] for name in self._specs})
        return {name: value.numpy() for name, value in outputs.items()}
