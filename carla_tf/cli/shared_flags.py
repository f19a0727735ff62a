"""Flags that several commands have."""

from absl import flags

ANY_PLAYER = "; random; optimal; or any policy, as module:attribute"


def task(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "contexts",
        None,
        "a suite's name, FAMILY:N, FAMILY:all, a YAML, JSON or CSV file, or a test variant.",
        values,
    )
    flags.DEFINE_string(
        "env", None, "a Gymnasium id, or module:id, in place of the gridworld.", values
    )


def gin_files(values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string(
        "gin_file", [], "a shipped gin file's name, or a path. Repeatable.", values
    )


def gin_params(values: flags.FlagValues) -> None:
    flags.DEFINE_multi_string(
        "gin_param", [], "a gin binding, such as NOISE=8. Repeatable.", values
    )


def model(values: flags.FlagValues, others: str = "") -> None:
    text = f"a run's folder, a SavedModel or a shipped model's name{others}."
    flags.DEFINE_string("model", None, text, values)


def json(values: flags.FlagValues) -> None:
    flags.DEFINE_bool("json", False, "print one JSON object instead of a table.", values)


def accept_code_changes(values: flags.FlagValues) -> None:
    text = "go on with a run although your own code has changed: the edit is harmless."
    flags.DEFINE_bool("accept_code_changes", False, text, values)


def scored_episodes(values: flags.FlagValues) -> None:
    text = "episodes in each context; with --env, in all."
    flags.DEFINE_integer("episodes", 50, text, flag_values=values)
