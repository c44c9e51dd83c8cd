"""The peers of audio.lua."""

import subprocess

import harness
import numpy as np
import pipeline
from joblib import Parallel, delayed


def read_m4a(inputs):
    def work():
        command = ["ffmpeg", "-v", "error", "-i", inputs.m4a_path, "-f", "f32le", "-"]
        pcm = subprocess.run(command, capture_output=True, check=True).stdout
        left, right = np.frombuffer(pcm, "<f4").reshape(-1, 2).T
        return ((left + right) / 2).std()

    return {"ffmpeg, NumPy": work}


def group_duplicates(inputs):
    def work():
        Parallel(-1)(delayed(pipeline.compute_log_mel)(path) for path in inputs.paths)

    return {"librosa, spectrograms only": work}


harness.main(globals())
