"""Usage: reference.py OA FOLDER

Writes the man page and the completions from what `oa --help` and each command's help print, which
is the command's own table of options. Help that cannot be read whole is an error.
"""
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

HELP = re.compile(r"(?P<summary>.+)\n\nUsage: (?P<usage>.+)\n"
                  r"(?:\nOptions:\n(?P<options>(?:.+\n)+))?\nExample:\n(?P<example>(?:.+\n)+)")
OPTION = re.compile(r"  (--\S+) (\S*) +(\S.*)")
PATH_VALUE = re.compile(r"FILE|PATH|LOCATION|OUT")


class Option(NamedTuple):
    flag: str
    value: str
    help: str


class Command(NamedTuple):
    name: str
    summary: str
    usage: str
    options: list[Option]
    example: str


def ask(*words: str) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def parse(pattern: re.Pattern[str], text: str) -> re.Match[str]:
    return pattern.fullmatch(text) or sys.exit(f"reference.py: cannot read this help:\n{text}")


def read_command(oa: str, name: str) -> Command:
    parts = parse(HELP, ask(oa, name, "--help"))
    lines = (parts["options"] or "").splitlines()
    options = [Option(*parse(OPTION, line).groups()) for line in lines]
    return Command(name, parts["summary"], parts["usage"], options, parts["example"].rstrip())


def read_commands(oa: str) -> list[Command]:
    table = ask(oa, "--help").split("Commands:\n")[1].split("\n\n")[0]
    return [read_command(oa, line.split()[0]) for line in table.splitlines()]


def roff(text: str) -> str:
    escapes = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", '"': r"\(dq", "\n": "\n\\&"}
    return "\\&" + "".join(escapes.get(letter, letter) for letter in text)


def man_section(command: Command) -> str:
    lines = [f".SS {roff(command.usage)}", roff(command.summary + ".")]
    for option in command.options:
        lines += [".TP", rf"\fB{roff(option.flag)}\fR \fI{roff(option.value)}\fR",
                  roff(option.help)]
    return "\n".join([*lines, ".PP", "Example:", ".IP", ".EX", roff(command.example), ".EE"])


def bash_case(command: Command) -> str:
    flags = " ".join([*(option.flag for option in command.options), "--help"])
    return f"        {command.name}) choices={shlex.quote(flags)} ;;"


def zsh_escape(text: str) -> str:
    return re.sub(r"[][:\\]", r"\\\g<0>", text)


def zsh_option(option: Option) -> str:
    repeat = "*" if option.help.endswith("(repeatable)") else ""
    if not option.value:
        return f"{repeat}{option.flag}[{zsh_escape(option.help)}]"
    action = "_files" if PATH_VALUE.fullmatch(option.value) else " "
    return f"{repeat}{option.flag}=[{zsh_escape(option.help)}]:{zsh_escape(option.value)}:{action}"


def zsh_case(command: Command) -> str:
    words = [*map(zsh_option, command.options), "--help[Describe this command]", "*:file:_files"]
    listed = "".join(f" \\\n    {shlex.quote(word)}" for word in words)
    return f"{command.name}) _arguments -S{listed} ;;"


def write(target: Path, **parts: str) -> None:
    template = Path(__file__).with_name(target.name + ".in").read_text("utf-8")
    target.write_text(re.sub(r"@([A-Z]+)@", lambda found: parts[found[1]], template), "utf-8")


def main(oa: str, folder: str) -> None:
    commands = read_commands(oa)
    write(Path(folder, "oa.1"), VERSION=" ".join(ask(oa, "--version").split()[:2]),
          COMMANDS="\n".join(map(man_section, commands)))
    write(Path(folder, "oa.bash"), NAMES=" ".join(command.name for command in commands),
          COMMANDS="\n".join(map(bash_case, commands)))
    write(Path(folder, "oa.zsh"), COMMANDS="\n".join(map(zsh_case, commands)),
          NAMES="\n".join(" " * 8 + shlex.quote(f"{c.name}:{c.summary}") for c in commands))


if __name__ == "__main__":
    main(*sys.argv[1:])
