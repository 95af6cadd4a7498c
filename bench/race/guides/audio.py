"""Pipelines that read sound."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from .registry import Build, guide

RATE = 16_000
WORDS = ["down", "go", "left", "no"]


def _write_clips(folder: Path, count: int = 96) -> None:
    """About a second each of a tone in noise, in a folder for each word."""
    rng = np.random.default_rng(0)
    for index in range(count):
        time = np.arange(rng.integers(RATE * 3 // 4, RATE + 1)) / RATE
        sound = 0.4 * np.sin(2 * np.pi * rng.uniform(100, 2000) * time) + rng.normal(
            0, 0.05, time.shape
        )
        wav = tf.audio.encode_wav(sound[:, None].astype(np.float32), RATE)
        tf.io.write_file(str(folder / WORDS[index % len(WORDS)] / f"{index}.wav"), wav)


@guide("audio_dataset_from_directory, spectrograms", tolerance=1e-4)
def spectrograms(folder: Path) -> Build:
    _write_clips(folder)

    def spectrogram(sound: Any, label: Any) -> Any:
        frames = tf.signal.stft(tf.squeeze(sound, -1), frame_length=255, frame_step=128)
        return tf.abs(frames)[..., tf.newaxis], label

    def build(calls: int | None) -> Any:
        clips = tf.keras.utils.audio_dataset_from_directory(
            folder, batch_size=32, output_sequence_length=RATE, seed=1, verbose=False
        )
        return clips.repeat(8).map(spectrogram, calls)

    return build


@guide("WAV files, log-mel", tolerance=2e-3)
def log_mel(folder: Path) -> Build:
    _write_clips(folder)

    def features(path: Any) -> Any:
        sound, _ = tf.audio.decode_wav(tf.io.read_file(path), 1, RATE)
        power = tf.abs(tf.signal.stft(sound[:, 0], 400, 160, 512)) ** 2
        to_mel = tf.signal.linear_to_mel_weight_matrix(64, 257, RATE, 80.0, 7600.0)
        return tf.math.log(tf.tensordot(power, to_mel, 1) + 1e-6)

    files = sorted(map(str, folder.glob("*/*.wav")))
    return lambda calls: (
        tf.data.Dataset.from_tensor_slices(files).repeat(8).map(features, calls).batch(32)
    )
