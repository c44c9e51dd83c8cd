"""pandas's implementation of tables.lua. It validates no cells, and reads only audio headers."""

from pathlib import Path

import harness
import numpy as np
import pandas as pd
import soundfile

EMOTIONS = list("abcdefghi")


def columns_of_numbers(inputs):
    return {"pandas": lambda: pd.read_csv(inputs.time_varying).iloc[:, 1:].to_numpy().mean()}


def time_varying_dataset(inputs):
    def work():
        by_time = pd.read_csv(inputs.time_varying).groupby(["id", "time"]).mean()
        return by_time.groupby("id")[["arousal", "valence"]].mean().to_numpy().std()

    return {"pandas": work}


def dataset_of_listeners(inputs):
    def work():
        tracks = pd.read_csv(inputs.responses).groupby("id")
        for name in tracks.file.first():
            soundfile.info(Path(inputs.responses).parent / name)
        return tracks[EMOTIONS].mean().to_numpy().std()

    return {"pandas, soundfile": work}


def compute_one_way_icc(table):
    tracks = table.groupby("id")[EMOTIONS]
    k = tracks.size().mean()
    between, within = k * tracks.mean().var(), tracks.var().mean()
    return ((between - within) / (between + (k - 1) * within)).mean()


def agreement(inputs):
    table = pd.read_csv(inputs.responses)
    return {"pandas": lambda: compute_one_way_icc(table)}


def inspect(inputs):
    def work():
        table, rng = pd.read_csv(inputs.responses), np.random.default_rng(1)
        table.groupby("id")[EMOTIONS].mean().describe()
        codes = pd.factorize(table.id)[0]
        for _ in range(100):
            halves = table[EMOTIONS].groupby([rng.random(len(table)) < 0.5, codes]).mean()
            halves.loc[True].corrwith(halves.loc[False])
        return compute_one_way_icc(table)

    return {"pandas": work}


harness.main(globals())
