"""What the sandbox must know of an outside program in order to find and start it."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Folder:
    """A folder that the operator lends to the program. No tool parameter can name one."""

    setting: str
    option: str
    stand_in: bool = False  # the Python package lacks its own, but will take an empty one


@dataclass(frozen=True, slots=True)
class Program:
    title: str
    distribution: str
    main: str  # the module that `python -m` runs
    folders: tuple[Folder, ...] = ()
    refusals: dict[int, str] = field(default_factory=dict)  # exit codes that blame the set-up
