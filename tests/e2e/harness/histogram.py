"""Decodes histograms with HdrHistogram's reference implementation, which is in Java."""

import csv
import subprocess
import tempfile


def decode_histograms(*encoded):
    """Adds up base64 histograms, and returns [(value, how many samples are at or below it)].

    A value is the highest of its bucket. The steps are percentiles, finer than 0.05% apart, and the
    last holds the largest value and the total count. Each call starts a JVM.
    """
    with tempfile.NamedTemporaryFile("w") as log:
        log.writelines(f"{second}.0,1.0,0.0,{text}\n" for second, text in enumerate(encoded))
        log.flush()
        table = subprocess.run(
            ["java", "-Xshare:auto", "-XX:TieredStopAtLevel=1", "-Duser.language=en",
             "-cp", "/usr/share/java/hdrhistogram.jar", "org.HdrHistogram.HistogramLogProcessor",
             "-i", log.name, "-csv", "-outputValueUnitRatio", "1",
             "-percentilesOutputTicksPerHalf", "1024"],
            check=True, capture_output=True, text=True, timeout=60)
    assert "Exception" not in table.stderr, table.stderr
    rows = csv.reader(line for line in table.stdout.splitlines() if line[:1].isdigit())
    return sorted({(round(float(row[0])), int(row[2])) for row in rows})
