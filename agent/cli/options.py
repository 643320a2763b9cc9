"""The flags that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from agent.core.evidence import Evidence
from agent.core.profiles import ProfileName

Model = Annotated[
    str | None,
    Option(metavar="NAME", help="openai:NAME, local:NAME, or a model on the --base-url server."),
]
BaseUrl = Annotated[str | None, Option(metavar="URL", help="An OpenAI-compatible server.")]
JudgeModel = Annotated[
    str | None, Option(metavar="NAME", help="Another model, which can veto any result.")
]
Profile = Annotated[
    ProfileName | None, Option(help="How far to trust the model. Default: by its size.")
]
Require = Annotated[Evidence | None, Option(help="The least evidence that counts as accepted.")]
Max = Annotated[int | None, Option("--max", metavar="N", help="The most attempts. Default: 5.")]
Timeout = Annotated[
    float | None,
    Option(metavar="SECONDS", help="For the whole run. Default: 120; 600 on the embedded model."),
]
MaxTokens = Annotated[int | None, Option(metavar="N", help="A token budget for the whole run.")]
Seed = Annotated[int | None, Option(metavar="N", help="Makes sampling repeatable.")]
Prompts = Annotated[
    Path | None, Option(metavar="DIR", help="Templates that replace the shipped ones, by file.")
]
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write an accepted result here.", readable=False),
]
BestEffort = Annotated[
    bool, Option("--best-effort", help="On failure, print the best candidate. It still fails.")
]
NoSandbox = Annotated[
    bool, Option("--no-sandbox", help="Run model-written code unconfined, with your rights.")
]
NoLog = Annotated[bool, Option("--no-log", help="Record nothing. It cannot then be resumed.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Events = Annotated[bool, Option("--events", help="Print each event as a line of JSON.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Only errors and warnings on stderr.")]
Debug = Annotated[bool, Option("--debug", help="Show tracebacks and rejected candidates.")]

World = Annotated[
    Path | None, Option(metavar="FILE", help="JSON with the game's actions, targets and facts.")
]
Lore = Annotated[Path | None, Option(metavar="DIR", help="Text or Markdown to draw on.")]
Character = Annotated[
    Path | None, Option(metavar="FILE", help="TOML, or a Character Card V2 as JSON or PNG.")
]
Player = Annotated[str | None, Option(metavar="NAME", help="What a character's {{user}} becomes.")]
Router = Annotated[Literal["classifier", "llm"], Option(help="What tells talk from orders.")]
Characters = Annotated[
    Path | None, Option(metavar="DIR", help="Characters that a request can name, by file name.")
]

Example = Annotated[
    list[str] | None,
    Option(
        metavar="'ARGS => OUTPUT'", help="A run that it must match; < FILE is stdin. Repeatable."
    ),
]
Examples = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="JSON Lines of {args, stdin, files, stdout, …}. Repeatable."),
]
Test = Annotated[
    list[Path] | None,
    Option(metavar="PATH", help="A pytest file or folder, or a file of asserts. Repeatable."),
]
ScriptCheck = Annotated[
    list[str] | None,
    Option(
        metavar="CMD", help="Runs in the sandbox beside script.py, and must exit 0. Repeatable."
    ),
]
Samples = Annotated[
    list[Path] | None,
    Option("--input", metavar="PATH", help="Sample data, copied into the sandbox. Repeatable."),
]
Packages = Annotated[
    list[str] | None, Option("--with", metavar="PACKAGE", help="Allow this package. Repeatable.")
]
AllowNetwork = Annotated[
    bool, Option("--allow-network", help="Let the script use the network while it is checked.")
]
Check = Annotated[
    list[str] | None,
    Option(metavar="CMD", help="Gets the result on stdin, and must exit 0. Repeatable."),
]
RunCommand = Annotated[
    list[str] | None,
    Option(metavar="CMD", help="Your command is the tool; the task says what is good."),
]
Jobs = Annotated[
    int | None,
    Option(
        "--jobs",
        "-j",
        metavar="N",
        min=1,
        max=256,
        help="Lines at once. Default: 4; 1 on the embedded model.",
    ),
]
