"""Starts, resumes or extends the run in a folder, if it is the same run."""

import importlib.metadata
import platform
import textwrap
from typing import Any

import carla_tf
from carla_tf import devices, files, formats, user_code
from carla_tf.config import canonical
from carla_tf.errors import UserError
from carla_tf.runs.assembly import Assembly
from carla_tf.runs.run_folder import CONFIG, EVALUATION, RECORD, RunFolder
from carla_tf.serving import export
from carla_tf.serving.policy import Policy

_PACKAGES = (
    "tensorflow",
    "tf-keras",
    "tf-agents",
    "tensorflow-probability",
    "numpy",
    "gymnasium",
    "minigrid",
)


class RunWriter:
    """Construct it while the folder is claimed. It writes nothing to a folder that it refuses."""

    def __init__(self, folder: RunFolder, assembly: Assembly, accept_code_changes: bool) -> None:
        self._folder, self._assembly, self._steps = folder, assembly, assembly.steps
        if folder.exists and folder.settings is not None:
            self._record = folder.record
            self._check_settings(folder.settings)
            self._check_code(accept_code_changes)
            return
        versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
        self._record = {
            "versions": {
                "carla-tf": carla_tf.__version__,
                "python": platform.python_version(),
                **versions,
            },
            "agent": assembly.name,
            "default_agent": assembly.default_agent,
            "seed": assembly.experiment.seed,
            "device": devices.name(),
            "parent": assembly.parent,
            "steps": self._steps,
            "extensions": [],
            "finished": False,
            "code": assembly.code,
            "earlier_code": [],
        }
        self._write_record()
        self._write_config()

    def _check_settings(self, stored: canonical.Canonical) -> None:
        # Where the code is recorded, its own check covers the imports.
        free = [
            "Experiment.steps",
            "Experiment.env_processes",
            *[canonical.IMPORTS] * (self._record["code"] is not None),
        ]
        old, new = (
            {k: v for k, v in side.items() if k not in free}
            for side in (stored, self._assembly.settings)
        )
        lines = canonical.differences(old, new)
        missing = [name for name in new if name not in old and name not in formats.ADDED_PARAMETERS]
        if missing and all(new.get(name) == old[name] for name in old) and not self._changed_code():
            raise UserError(
                f"{self._folder.root / CONFIG} is cut short or damaged: it lacks {missing[0]}. "
                "Restore it from a copy."
            )
        if self._steps < self._record["steps"]:
            lines.append(f"steps (may only grow): {self._record['steps']} there, {self._steps} now")
        if lines:
            shown = lines[:8] + ([f"and {len(lines) - 8} more"] if len(lines) > 8 else [])
            shown += [f"{name} has changed" for name in self._changed_code()]
            raise UserError(
                f"{self._folder.root} holds a run with other settings. Use another --root_dir.\n"
                + textwrap.indent("\n".join(shown), "  ")
            )

    def _changed_code(self) -> list[str]:
        stored = self._record["code"]
        return [] if stored is None else user_code.changes(stored, self._assembly.code)

    def _check_code(self, accept: bool) -> None:
        if changed := self._changed_code():
            if not accept:
                raise UserError(
                    f"{', '.join(changed)} changed after the run in {self._folder.root} began. Use "
                    "another --root_dir or, if the edit is harmless, add --accept_code_changes."
                )
            self._record["earlier_code"].append(user_code.digest(self._record["code"]))
        self._record["code"] = self._assembly.code
        if changed:
            self._write_record()

    def _write_record(self) -> None:
        formats.write_record(self._folder.root / RECORD, self._record)

    def _write_config(self) -> None:
        files.write_text(self._folder.root / CONFIG, self._assembly.config_text)

    @property
    def was_finished(self) -> bool:
        return self._record["finished"]

    @property
    def has_nothing_to_do(self) -> bool:
        return (
            self.was_finished and self._steps == self._record["steps"] and self._folder.has_result
        )

    def begin(self, steps_done: int) -> None:
        if steps_done > self._steps:
            raise UserError(
                f"{self._folder.root} has since been trained for {steps_done} steps. Ask for at "
                "least that many."
            )
        extensions = self._record["extensions"]
        aim = extensions[-1]["to_steps"] if extensions else self._record["steps"]
        if self._steps != aim:
            extensions.append({"from_steps": aim, "to_steps": self._steps, "at_step": steps_done})
        if not self.was_finished:
            self._record["steps"] = self._steps
            self._write_config()
        self._write_record()

    def finish(self, policy: Policy, evaluation: dict[str, Any]) -> None:
        """The run counts as unfinished only for the moment in which its outputs are swapped."""
        with export.saving(policy, self._folder.model):
            self._record.update(steps=self._steps, finished=False)
            self._write_record()
        self._write_config()
        formats.write_record(self._folder.root / EVALUATION, evaluation)
        self._record["finished"] = True
        self._write_record()
