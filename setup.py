"""Packaging. gin/ and saved_models/ are copied into the wheel as carla_tf/_data."""

import re
import shutil
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

HERE = Path(__file__).parent
ATARI = ["ale-py", "opencv-python-headless"]


class BuildWithData(build_py):
    """Leaves an editable install reading the two folders where they are."""

    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            data = Path(self.build_lib, "carla_tf", "_data")
            shutil.rmtree(data, ignore_errors=True)
            for folder in ("gin", "saved_models"):
                shutil.copytree(HERE / folder, data / folder)


setup(
    name="carla-tf",
    version=re.findall('__version__ = "(.+)"', (HERE / "carla_tf/__init__.py").read_text())[0],
    description="Contextual reinforcement learning from pixels, on TensorFlow",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.14,<3.15",  # TensorFlow has no build for 3.15.
    packages=find_packages(include=["carla_tf", "carla_tf.*"]),
    package_data={"carla_tf": ["py.typed"], "carla_tf.reports": ["templates/*"]},
    cmdclass={"build_py": BuildWithData},
    entry_points={"console_scripts": ["carla-tf = carla_tf.cli.main:main"]},
    # TF-Agents pins its own TensorFlow Probability and gin.
    install_requires=[
        "absl-py",
        "annotated-types",
        "dm-tree",
        "filelock>=3.12",
        "gin-config==0.5.0",
        "gymnasium>=1.2",
        "jinja2",
        "markupsafe",
        "matplotlib",
        "minigrid~=3.4",
        "numpy>=2.0,<2.5",  # TensorFlow 2.22 fails to import with later ones.
        "pillow",
        "platformdirs",
        "pyyaml",
        "scikit-learn>=1.10",
        "scipy>=1.11",
        "setuptools",  # TF-Agents imports distutils.
        "tensorboard",
        "tensorflow~=2.22.1",
        "tensorflow-probability==0.23.0",
        "tf-agents==0.19.0",
        "tf-keras~=2.22.0",
        "threadpoolctl",
        "tqdm",
    ],
    extras_require={
        "atari": ATARI,
        "gpu": ["tensorflow[and-cuda]~=2.22.1"],
        "ray": ["ray[client]"],
        "dev": [
            *ATARI,
            "ai-edge-litert",
            "build",
            "configspace",  # This and omegaconf are all that carl-bench needs of its pins.
            "mypy",
            "omegaconf",
            "playwright",
            "pypdf",
            "pytest",
            "pytest-xdist",
            "ray",
            "ruff",
            "types-PyYAML",
            "uv",
        ],
    },
)
