"""The perf.data that we write, as its readers see it."""

import os
import pty
import re
import subprocess

import recorder
import samples
import support
from samples import DEMO, DEMO_FOLDER, PEBS_FIELDS, perf, perf_script, script

SYMFS = ["--symfs", DEMO_FOLDER]


class PerfOutput(support.TestCase):
    def write(self, *arguments, name="out.data"):
        support.ptsynth(*arguments, "-o", self.scratch / name)
        return self.scratch / name

    def check(self, recording, making, printing=()):
        """Both readers print from our file what we print from the original."""
        expected = script(*recording, *making, *printing, "--ns")
        written = self.write("script", *recording, *making)
        arguments = ["-i", written, *recording[2:], *printing, "--ns"]
        samples.assert_same_samples(self, script(*arguments), expected)
        samples.assert_same_samples(self, perf_script(*arguments), expected)

    def test_instructions_with_stacks(self):
        self.check(DEMO, ["--itrace=i1009ig64l16"], ["-F", "+brstack"])

    def test_branches_and_payloads(self):
        self.check(DEMO, ["--itrace=cp", "--time", "10%/1"])
        self.check(samples.corpus_case("output/every-payload"), ["--itrace=wpIe"])

    def test_pebs_survives_strip_whole(self):
        self.check(DEMO, ["--itrace=og", "--strip"], ["-F", f"{PEBS_FIELDS},data_src"])

    def test_bare_packets_get_their_mappings(self):
        folder = support.BUILD / "corpus" / "branches" / "call-and-return"
        raw = ["--raw", folder / "trace.pt", "--elf", folder / "code", "--itrace=b"]
        printed = perf_script("-i", self.write(*raw), "-F", "ip,addr,sym")
        self.assertEqual(printed, script(*raw, "-F", "ip,addr,sym"))
        self.assertIn("main =>", printed)

    def test_stacks_are_added_to_recorded_samples(self):
        program = recorder.compile("nested.c", self.scratch, "-O1")
        for mode in [], ["--aux-sample", "2K"], ["--per-thread"]:
            with self.subTest(mode=mode):
                recording = ["-i", recorder.record(program, "--sample", 101, *mode).data]
                fields = ["-F", "tid,time,ip,sym,brstack"]
                self.check(recording, ["--itrace=GL4"], fields)
                self.assertRegex(script("-i", self.scratch / "out.data", *fields), r"\t.* main\n")

    def test_gaps_timeless_traces_and_strip(self):
        program = recorder.compile("nested.c", self.scratch, "-O1")
        recording = ["-i", recorder.record(program, "--overflow", "200:20", "--sample", 101).data]
        expected = script(*recording, "--itrace=e", "--strip")
        self.assertIn("Overflow packet", expected)
        written = self.write(*recording, "--itrace=e", "--strip")
        self.assertEqual(perf_script("-i", written, "--show-switch-events"), expected)
        self.check(recording, ["--itrace=Zb", "--strip"], ["-F", "comm,tid,ip,dso"])

    def test_a_filter_keeps_the_side_band(self):
        self.check(DEMO, ["--itrace=i1009i", "--time", "50%/2", "-C", 1])

    def test_pipe_and_zstd(self):
        making = [*DEMO, "--itrace=i307il", "--format", "perf"]
        plain = self.write(*making)
        expected = perf_script("-i", plain, *SYMFS)
        packed = self.write(*making, "--zstd", name="packed.data")
        self.assertLess(packed.stat().st_size * 5, plain.stat().st_size)
        samples.assert_same(self, perf_script("-i", packed, *SYMFS), expected)
        samples.assert_same_samples(self, script("-i", packed, *SYMFS), expected)

        for packing in [], ["--zstd=3"]:
            piped = support.ptsynth(*making, *packing, text=False).stdout
            self.assertEqual(piped[:16], b"PERFILE2" + (16).to_bytes(8, "little"))
            for reader in perf_script, script:
                printed = reader("-i", "-", *SYMFS, input=piped, text=False).decode()
                samples.assert_same_samples(self, printed, expected)

    def test_any_number_of_workers_writes_the_same_bytes(self):
        for packing in [], ["--zstd"]:
            making = [*DEMO, "--itrace=i211icogl", *packing]
            one = self.write(*making, "-j1").read_bytes()
            self.assertTrue(one == self.write(*making, "-j3", "--job-size=1").read_bytes())

    def test_a_file_without_a_trace_is_kept(self):
        options = ["-e", "cpu-clock:u", "-c", 200000, "--call-graph", "dwarf,512"]
        recording = samples.perf_record(self, *options)
        shown = ["-G", "-F", "+uregs", "--show-mmap-events", "--show-task-events"]
        written = self.write(*recording)
        samples.assert_same(
            self, perf_script("-i", written, *shown), perf_script(*recording, *shown)
        )

    def test_build_ids_and_a_small_attr(self):
        written = self.write(*DEMO, "--itrace=i1009il")
        notes = support.run(support.need("readelf"), "-n", DEMO_FOLDER / "raytracer").stdout
        build_id = re.search(r"Build ID: (\w+)", notes)[1]
        self.assertIn(f"{build_id} /raytracer", perf("buildid-list", "-i", written))
        self.assertEqual(set(re.findall(r" size: (\d+)", perf("evlist", "-vi", written))), {"104"})

    def test_not_to_a_terminal(self):
        controller, terminal = pty.openpty()
        self.addCleanup(os.close, controller)
        self.addCleanup(os.close, terminal)
        command = [support.PTSYNTH, *DEMO, "--format", "perf"]
        done = subprocess.run(command, stdout=terminal, stderr=subprocess.PIPE, text=True)
        self.assertEqual(done.returncode, 2)
        self.assertIn("not sent to a terminal", done.stderr)

    def test_perf_report_recipe(self):
        support.need("perf")
        report = samples.run_recipe(self, "perf-output.md", "perf report")
        self.assertRegex(report, r"Samples: \d+K? +of event 'instructions:u'")
        self.assertRegex(report, r"\d%.* \[\.\] main")

    def test_pipe_recipe(self):
        support.need("perf")
        self.assertIn("XMM15:", samples.run_recipe(self, "perf-output.md", "Through a pipe"))

    def test_autofdo_recipe(self):
        support.need("create_gcov")
        program = recorder.compile("nested.c", self.scratch, "-O1", "-gdwarf-4")
        recorder.record(program.rename(self.scratch / "program"), "--repeat", 4)
        samples.run_recipe(self, "perf-output.md", "AutoFDO")
        dump = [support.need("dump_gcov"), "-gcov_version=1", self.scratch / "program.gcov"]
        self.assertRegex(support.run(*dump).stdout, r"(?s)inner total:[1-9].* step total:[1-9]")

    def test_hardware_recordings_through_a_pipe(self):
        for name in "lbr-and-callchain", "pebs-load-latency", "hybrid", "zstd2", "lbr-call-stack":
            with self.subTest(name=name):
                recording = samples.real(f"{name}.data")
                piped = support.ptsynth(*recording, "--format", "perf", text=False).stdout
                fields = ["-G", "-F", "tid,time,event,ip"]
                printed = perf_script("-i", "-", *fields, input=piped, text=False).decode()
                samples.assert_same(self, printed, script(*recording, *fields))

    def test_extra_recordings_against_perf(self):
        recording = support.shared_trace("unwind-tail")
        written = self.write(*recording, "--itrace=i1009ig64l16")
        ours = perf_script("-i", written, *recording[2:], "-F", "+brstack")
        theirs = perf_script(*recording, "--itrace=i1009ig64l16", "-F", "+brstack")
        samples.assert_same_samples(self, ours, theirs)
