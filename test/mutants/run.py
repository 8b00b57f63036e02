#!/usr/bin/env python3
"""Tries the unit tests on small faults in the source. mutants.mk runs it, and says how.

Each test/mutants/NAME.part names some sources, the tests that must hold them, and the mutants that
may survive, each under its reason. All of a part's mutants are compiled once, into the same
programs. A mutant is then tried only on the tests that reach it, until one of them fails.
"""
import argparse
import collections
import concurrent.futures
import json
import os
import pathlib
import random
import re
import shlex
import shutil
import subprocess
import sys

from rewrite import rewrite

# With these an unset variable, a stray index or an overflow has the same effect in every run.
FLAGS = ["-ftrivial-auto-var-init=pattern", "-fsanitize=bounds,signed-integer-overflow",
         "-fsanitize-undefined-trap-on-error", "-w", "-include", "test/mutants/switch.h"]

Test = collections.namedtuple("Test", "program name seconds reached")


def matching(patterns, part):
    found = {pattern: sorted(pathlib.Path().glob(pattern)) for pattern in patterns}
    for pattern, paths in found.items():
        if not paths:
            sys.exit(f"{part}: no file matches {pattern}")
    return sorted(set().union(*found.values()))


class Part:
    def __init__(self, path, options):
        self.path, self.options = path, options
        self.folder = options.build / "mutants" / path.stem
        lists = {"sources:": [], "tests:": []}
        self.explained, has_reason = set(), False
        for number, line in enumerate(path.read_text().splitlines(), 1):
            words = line.split()
            if words and words[0] in lists:
                lists[words[0]] += words[1:]
            elif not words or not line[0].isspace():
                has_reason = bool(words)
            elif has_reason:
                self.explained.add(line.strip())
            else:
                sys.exit(f"{path}:{number}: a mutant must stand right under its reason")
        self.suites = matching(lists["tests:"], path)
        self.mutants, self.tests = [], []
        sources = matching(lists["sources:"], path)
        self.texts = {source: rewrite(source, self.mutants) for source in sources}
        # The test that killed each mutant when it was last tried, or None.
        self.record = self.folder / "killers.json"
        self.killers = json.loads(self.record.read_text()) if self.record.exists() else {}

    def compile(self, source):
        target = self.folder / "-".join(source.parts)
        target.write_text(self.texts[source])
        subprocess.run([*self.options.cc, *FLAGS, "-c", "-o", f"{target}.o", target], check=True)
        return f"{target}.o"

    def link(self, suite, objects):
        """Returns the tests. The objects come before the library, and so replace its own."""
        program = self.folder / suite.stem
        subprocess.run([*self.options.cc, "-Wl,--wrap=_cmocka_run_group_tests", "-s", "-o", program,
                        self.options.build / "obj" / suite.with_suffix(".o"), *objects,
                        *self.options.libraries], check=True)
        listing = subprocess.check_output([program], text=True)
        return [Test(program, name, 0, ()) for name in re.findall("^test (.*)", listing, re.M)]

    def run(self, test, **settings):
        """Returns whether it passed, the processor time that it took, and its output."""
        settings.update(MUTANT_TEST=test.name, MALLOC_PERTURB_=165,
                        TMPDIR=(self.folder / "tmp").resolve())
        environment = os.environ | {name: str(value) for name, value in settings.items()}
        sink = subprocess.DEVNULL if "MUTANT" in settings else subprocess.PIPE
        with subprocess.Popen([test.program], env=environment, stdin=subprocess.DEVNULL,
                              stdout=sink, stderr=subprocess.STDOUT, errors="replace") as child:
            output = child.stdout.read() if child.stdout else ""
            _, child.returncode, usage = os.wait4(child.pid, 0)
        return child.returncode == 0, usage.ru_utime + usage.ru_stime, output

    def trace(self, test):
        passed, seconds, output = self.run(test)
        if not passed:
            sys.exit(re.sub(r"\nreached \d+\n", "", output) + f"{test.name} fails with no mutant")
        reached = set(map(int, re.findall(r"^reached (\d+)$", output, re.M)))
        return test._replace(seconds=seconds, reached=reached)

    def find_killer(self, mutant):
        tests = [test for test in self.tests if mutant.number in test.reached]
        last_killer = self.killers.get(mutant.name)
        for test in sorted(tests, key=lambda test: (test.name != last_killer, test.seconds)):
            limit_ms = int(5 * 1000 * test.seconds) + 250
            passed, _, _ = self.run(test, MUTANT=mutant.number, MUTANT_MS=limit_ms)
            if not passed:
                return test.name
        return None

    def try_mutants(self, mutants, each):
        (self.folder / "tmp").mkdir(parents=True, exist_ok=True)
        objects = list(each(self.compile, self.texts))
        tests = sum(each(lambda suite: self.link(suite, objects), self.suites), [])
        self.tests = list(each(self.trace, tests))
        killers = list(each(self.find_killer, mutants))
        self.killers.update((mutant.name, killer) for mutant, killer in zip(mutants, killers))
        self.record.write_text(json.dumps(self.killers, indent=0))
        shutil.rmtree(self.folder / "tmp")
        return killers

    def judge(self, mutants, each):
        """Prints what needs attention, and returns the part's row of the table."""
        row = collections.Counter(mutants=len(mutants))
        for name in sorted(self.explained - {mutant.name for mutant in self.mutants}):
            print(f"{self.path}: explains a mutant that does not exist:\n\t{name}")
            row["stale"] += 1
        for mutant, killer in zip(mutants, self.try_mutants(mutants, each) if mutants else []):
            explained = mutant.name in self.explained
            row["killed" if killer else "explained" if explained else "left"] += 1
            if killer and explained:
                print(f"{self.path}: needs no reason, since {killer} kills it:\n\t{mutant.name}")
            elif not killer and not explained:
                reached = any(mutant.number in test.reached for test in self.tests)
                fate = "survives" if reached else "unreached"
                print(f"{mutant.path}:{mutant.line}: {fate}\t{mutant.name}", flush=True)
        return row


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=pathlib.Path, required=True)
    parser.add_argument("--cc", type=shlex.split, required=True)
    parser.add_argument("--libraries", type=shlex.split, required=True)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--sample", type=int)
    parser.add_argument("--seed", default="1")
    parser.add_argument("--survivors", action="store_true")
    parser.add_argument("only", nargs="*", help="parts, source files or functions")
    return parser.parse_args()


def choose(parts, options):
    chosen, unknown = [], set(options.only)
    for part in parts:
        for mutant in part.mutants:
            names = {part.path.stem, str(mutant.path), mutant.name.split(":")[0]}
            unknown -= names
            wanted = not options.only or names.intersection(options.only)
            if wanted and not (options.survivors and part.killers.get(mutant.name)):
                chosen.append(mutant)
    if unknown:
        sys.exit(f"no part, source or function with mutants is called {', '.join(unknown)}")
    if options.sample is not None:
        chosen = random.Random(options.seed).sample(chosen, min(options.sample, len(chosen)))
    return set(chosen)


def main():
    options = parse_options()
    paths = sorted(pathlib.Path("test/mutants").glob("*.part"))
    # A run of named parts does not even read the others.
    if options.only and set(options.only) <= {path.stem for path in paths}:
        paths = [path for path in paths if path.stem in options.only]
    parts = [Part(path, options) for path in paths]
    chosen = choose(parts, options)
    with concurrent.futures.ThreadPoolExecutor(options.jobs) as pool:
        rows = {part.path.stem: part.judge([m for m in part.mutants if m in chosen], pool.map)
                for part in parts}
    total = rows["all"] = sum(rows.values(), collections.Counter())
    columns = ("mutants", "killed", "explained", "left")
    print(f"\n{'':12}" + "".join(f"{column:>10}" for column in columns))
    for name, row in rows.items():
        if row["mutants"] > 0:
            print(f"{name:12}" + "".join(f"{row[column]:10}" for column in columns))
    failed = total["left"] + total["stale"]
    print(f"{total['killed'] + total['explained']} passed, {failed} failed, "
          f"in {sum(os.times()[:4]):.0f} s of processor time")
    return failed > 0


if __name__ == "__main__":
    sys.exit(main())
