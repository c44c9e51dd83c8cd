"""The peers of recipes.lua: Jakubik & Kwaśnicka's pipeline, and descriptor extraction."""

import harness
import numpy as np
import pipeline
from joblib import Parallel, delayed


def extract_descriptors(path):
    import features
    import librosa

    return features.descriptors(librosa.load(path, sr=pipeline.RATE)[0])


def default(inputs):
    def work():
        Parallel(-1)(delayed(extract_descriptors)(path) for path in inputs.paths)

    return {"librosa, descriptors only": work}


def sample_patches(spectrograms, count):
    ends = np.cumsum([len(s) - 9 for s in spectrograms])
    chosen = np.sort(np.random.default_rng(1).choice(ends[-1], min(count, ends[-1]), replace=False))
    by_track = np.split(chosen, np.searchsorted(chosen, ends[:-1]))
    starts = np.r_[0, ends[:-1]]
    parts = zip(spectrograms, by_track, starts)
    return np.concatenate([pipeline.extract_patches(s)[rows - start] for s, rows, start in parts])


def compute_pooled_codes(spectrogram, encode, mean, scale):
    codes = encode((pipeline.extract_patches(spectrogram) - mean) / scale)
    return np.mean([codes[first : first + 100].max(0) for first in range(0, len(codes), 100)], 0)


def cross_validate(features, ratings):
    from sklearn.model_selection import KFold
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVR

    predicted = np.zeros_like(ratings)
    for train, test in KFold(10, shuffle=True, random_state=1).split(features):
        scaler, target_scaler = StandardScaler().fit(features[train]), StandardScaler()
        x, targets = scaler.transform(features), target_scaler.fit_transform(ratings[train])
        svr = SVR(C=0.6, epsilon=0.3, gamma=0.5 / features.shape[1])
        scaled = [svr.fit(x[train], target).predict(x[test]) for target in targets.T]
        predicted[test] = target_scaler.inverse_transform(np.stack(scaled, 1))
    return np.mean([np.corrcoef(p, y)[0, 1] for p, y in zip(predicted.T, ratings.T)])


def make_paper_job(peer, fit_encoder, process_count=1):
    """`fit_encoder` takes standardised patches. Slow encoders use one process per core (-1)."""

    def work(inputs):
        import pandas as pd

        spectrograms = Parallel(-1)(
            delayed(pipeline.compute_log_mel)(path) for path in inputs.paths
        )
        sample = sample_patches(spectrograms, 40000)
        mean, scale = sample.mean(0), sample.std(0)
        encode = fit_encoder((sample - mean) / scale)
        pooled = Parallel(process_count)(
            delayed(compute_pooled_codes)(spectrogram, encode, mean, scale)
            for spectrogram in spectrograms
        )
        return cross_validate(np.stack(pooled), pd.read_csv(inputs.dataset).iloc[:, 1:].to_numpy())

    return lambda inputs: {peer: lambda: work(inputs)}


def fit_kmeans(sample):
    from sklearn.cluster import KMeans

    model = KMeans(200, n_init=1, max_iter=50, algorithm="elkan", random_state=1).fit(sample)
    return lambda x: np.eye(200, dtype="f4")[model.predict(x)]


def fit_lasso(sample):
    """One epoch and 20 iterations, which stop well short of affetto's objective."""
    import coders

    *_, atoms = coders.learn_dictionary(coders.split_batches(sample, 1))
    return lambda x: coders.solve_lasso(x, atoms, coders.PENALTY, 20)


def fit_kernel_lasso(sample):
    import coders

    atoms = coders.learn_kernel_dictionary(coders.split_batches(sample, 1))
    return lambda x: coders.solve_lasso(*coders.linearise(x, atoms)[:2], coders.KERNEL_PENALTY, 20)


WITH_TORCH, WITHOUT_TORCH = "librosa, PyTorch, scikit-learn", "librosa, scikit-learn"
if __name__ == "__main__":
    harness.main(
        {
            "default": default,
            "autoencoder": make_paper_job(WITH_TORCH, lambda x: pipeline.train_autoencoder(x)[0]),
            "rbm": make_paper_job(WITH_TORCH, lambda x: pipeline.train_rbm(x)[0]),
            "kmeans": make_paper_job(WITHOUT_TORCH, fit_kmeans),
            "lasso": make_paper_job(WITHOUT_TORCH, fit_lasso, -1),
            "kernel_lasso": make_paper_job(WITHOUT_TORCH, fit_kernel_lasso, -1),
        }
    )
