"""The benchmark runs, and would notice a tool that gave other results. Nothing here is timed."""

import sys

import recorder
import support

sys.path.insert(0, str(support.ROOT / "bench"))
import measure  # noqa: E402


class Benchmark(support.TestCase):
    def test_every_tool_is_checked_and_timed(self):
        support.need("perf"), support.need("time")
        command = [sys.executable, "-B", support.ROOT / "bench/run.py", "--build", support.BUILD]
        command += ["--keep", self.scratch, "--millions=0.03", "--runs=1"]
        text = recorder.run_or_skip(*command, "--workload=threads", "--workload=pebs").stdout
        self.assertIn("threads-30000.data", text)
        for tool, count in (("ptsynth -j2", 6), ("perf script", 3), ("perf inject", 1)):
            rows = [line for line in text.splitlines() if line.strip().startswith(tool)]
            self.assertEqual(len(rows), count, text)
            self.assertTrue(all(" same " in row for row in rows), text)
        self.assertRegex(text, r"libipt blocks( +[\d.]+){6}  same instruction count")

    def test_other_samples_are_a_mismatch_and_other_stacks_are_counted(self):
        def samples(text):
            return measure.Samples(["printf", text], 2)

        ours = samples("7\n\ta\n\tb\n\n8\n\tc\n\n7\n\td\n\n")
        reordered = samples("8\n\tc\n\n7\n\ta\n\n7\n\td\n\n")
        self.assertEqual(ours.agreement(reordered), "same 3 samples, 1 with other stacks")
        with self.assertRaises(measure.Mismatch):
            ours.agreement(samples("7\n\td\n\n8\n\tc\n\n7\n\ta\n\tb\n\n"))
        with self.assertRaises(measure.Mismatch):
            samples("").agreement(samples(""))
