"""Writes tests/fixtures/log_mel.csv: librosa's log-mel of the signal in log_mel_spec.lua."""

import librosa
import numpy as np

RATE = 22050
t = np.arange(RATE // 2) / RATE
signal = 0.3 * np.sin(2 * np.pi * (100 * t + 10000 * t**2)) + 0.1 * (220 * t % 1 - 0.5)
power = librosa.feature.melspectrogram(
    y=signal, sr=RATE, n_fft=1280, win_length=1102, hop_length=551, n_mels=40
)
np.savetxt("tests/fixtures/log_mel.csv", librosa.power_to_db(power, top_db=None).T, "%.4f", ",")
