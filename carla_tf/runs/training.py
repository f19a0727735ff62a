"""A whole run: resume or start, train, score, export."""

import contextlib
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from carla_tf import claims, devices, interrupts, progress
from carla_tf.checkpoints import Checkpoints
from carla_tf.config.settings import Settings
from carla_tf.errors import UserError
from carla_tf.evaluation.episodes import score
from carla_tf.evaluation.policy_player import PolicyPlayer
from carla_tf.evaluation.representation.measure import measure
from carla_tf.runs.assembly import Assembly, assembled
from carla_tf.runs.metrics_log import MetricsLog
from carla_tf.runs.run_folder import RECORD, Row, RunFolder
from carla_tf.runs.run_writer import RunWriter
from carla_tf.serving import export
from carla_tf.serving.policy import Policy

Callback = Callable[[Row], object] | None
_LOG = logging.getLogger(__name__)


def train(
    root: Path,
    settings: Settings,
    show_progress: bool,
    accept_code_changes: bool,
    callback: Callback,
) -> dict[str, Any]:
    """Returns what the run's evaluation.json holds."""
    devices.make_repeatable()
    with assembled(settings, RunFolder(root)) as assembly:
        if not RunFolder(root).exists:
            for task in assembly.experiment.scored_tasks.values():
                task.rehearse()
            if assembly.parent:
                _LOG.info("Starting from the weights of %s.", assembly.parent["model"])
        with claims.locked(root, RECORD):
            folder = RunFolder(root)  # Read afresh, now that nothing else can change it.
            writer = RunWriter(folder, assembly, accept_code_changes)
            if writer.has_nothing_to_do:
                _LOG.info("The run in %s is already finished. A larger --steps continues it.", root)
            else:
                _complete(assembly, folder, writer, show_progress, callback)
            return folder.evaluation()


def _complete(
    assembly: Assembly,
    folder: RunFolder,
    writer: RunWriter,
    show_progress: bool,
    callback: Callback,
) -> None:
    iteration, network = assembly.iteration, assembly.iteration.agent.network
    checkpoints = Checkpoints(folder.checkpoints, iteration.state())
    done = checkpoints.restore()
    if done is None:
        if writer.was_finished:
            raise UserError(f"{folder.root} has lost its checkpoints, so it can't be continued.")
        assembly.load_first_weights(show_progress)
        checkpoints.save(done := 0)
    writer.begin(done * iteration.steps)
    if done:
        _LOG.info("Resuming after %d of %d steps.", done * iteration.steps, assembly.steps)
        iteration.resume_at(done)

    policy = export.policy_of(network, assembly.record())
    with contextlib.closing(MetricsLog(folder, done)) as log:
        _iterate(assembly, done, checkpoints, log, policy, show_progress, callback)
    network.progress.assign(1.0)
    writer.finish(policy, {**_score_suites(assembly, policy), **_probe_vae(assembly)})


def _iterate(
    assembly: Assembly,
    done: int,
    checkpoints: Checkpoints,
    log: MetricsLog,
    policy: Policy,
    show_progress: bool,
    callback: Callback,
) -> None:
    experiment, iteration, task = assembly.experiment, assembly.iteration, assembly.experiment.task
    total, size = experiment.iterations, iteration.steps
    label = f"{assembly.name} on {devices.name()}"
    with (
        interrupts.deferred() as stop,
        progress.bar(label, total * size, done * size, show=show_progress) as bar,
    ):
        stopping = False
        while done < total and not stopping:
            began = time.perf_counter()
            metrics = iteration(done, total)
            done += 1
            speed = size / (time.perf_counter() - began)
            row: Row = {
                "iteration": done,
                "steps": done * size,
                **metrics,
                "steps_per_second": speed,
            }
            if experiment.evaluate_every and done % experiment.evaluate_every == 0:
                scores = score(PolicyPlayer(policy, task), task, experiment.evaluation_episodes)
                row.update({f"evaluation/{k}": scores[k] for k in (*task.outcomes, "return")})
            log.append(row)
            if metrics["return"] is not None:
                bar.set_postfix_str(f"return {metrics['return']:.2f}", refresh=False)
            bar.update(size)
            stopping = True  # If the callback raises, what has been trained is still saved.
            try:
                if callback:
                    callback(row)
                stopping = bool(stop)
            finally:
                if checkpoints.due() or stopping or done == total:
                    log.sync()
                    checkpoints.save(done)


def _score_suites(assembly: Assembly, policy: Policy) -> dict[str, Any]:
    trained_on, episodes = assembly.experiment.task, assembly.experiment.evaluation_episodes
    found: dict[str, Any] = {"suites": {}, "greedy": {}, "skipped": {}}
    for name, task in assembly.experiment.scored_tasks.items():
        try:
            player = PolicyPlayer(policy, task)
        except UserError as error:
            found["skipped"][name] = error.message
            continue
        for key, greedy in (("suites", False), ("greedy", True)):
            found[key][name] = score(player, task, episodes, 0, greedy, trained_on)
    return {"task": trained_on.description(), **found}


def _probe_vae(assembly: Assembly) -> dict[str, Any]:
    experiment = assembly.experiment
    if not (assembly.vae and experiment.probe_frames):
        return {}
    vae = assembly.vae
    if assembly.pretrained:
        # A copy: the agent's own may be fine-tuned, and a resumed run has only its encoder.
        vae = assembly.pretrained.recipe.build(vae.image_shape)
        assembly.pretrained.load_or_train(vae, show_progress=False)
    return {"vae": measure(vae, experiment.task, experiment.probe_frames, experiment.seed)}
