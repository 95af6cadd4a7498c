"""WAV files, and the spectra of many frames."""

import struct

import numpy as np
from recording import case, random


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body


def wav(channels, samples, before=b"", after=b"", encoding=1, bits=16, more=b""):
    form = struct.pack("<HHIIHH", encoding, channels, 8000, 16000 * channels, 2 * channels, bits)
    data = chunk(b"data", np.int16(samples).tobytes())
    return chunk(b"RIFF", b"WAVE" + chunk(b"fmt ", form + more) + before + data + after)


def record():
    samples = [-32768, 32767, 1, -1, 0, 300]
    for channels in (1, 2, 3):
        case("DecodeWav", wav(channels, samples), open_shape=True)
        for wanted in [(1, 2), (2, 3), (4, 8)]:
            attrs = dict(zip(("desired_channels", "desired_samples"), wanted, strict=True))
            case("DecodeWav", wav(channels, samples), **attrs)
    case("DecodeWav", wav(1, samples, before=chunk(b"LIST", b"INFO")), open_shape=True)
    case("DecodeWav", wav(1, samples, after=chunk(b"id3 ", b"ab"), more=b"\0\0"), open_shape=True)
    case("DecodeWav", wav(1, []), open_shape=True)
    for bad in (
        wav(1, samples, encoding=3),
        wav(1, samples, bits=8),
        wav(1, samples)[:-3],
        b"RIFF",
    ):
        case("DecodeWav", bad, fails=True)
    for lines, given, length in [(19, 8, 8), (3, 25, 20), (2, 17, 42), (17, 18, 18), (1, 60, 64)]:
        padded = np.pad(random((lines, given)), [(0, 0), (0, max(0, length - given))])
        case("RFFT", padded, [length], ulps=64)
