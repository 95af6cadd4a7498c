"""The ops that split, join, hash and print text, and those for Unicode."""

import numpy as np
import tensorflow as tf
from recording import BFLOAT16, INTS, case, random

NONE = np.array([], dtype=object)
LINES = ["a b  c", " \tx\r\ny ", "", "a,b;;c,", "<>a<><>b<", "é b"]
MALFORMED = [b"a\xffb\xe2\x82", b"\x01\xed\xa0\x80\xc0\x80", "né€😀".encode(), b""]
FORMS = ["UTF-8", "UTF-16-BE", "UTF-32-BE"]


def splitting():
    for delimiter in ("", " ", ",;"):
        for skips in (True, False):
            case("StringSplit", LINES, delimiter, skip_empty=skips, open_shape=True)
    for separator in ("", ",", "<>"):
        for most in (-1, 0, 1, 2):
            case("StringSplitV2", LINES, separator, maxsplit=most, open_shape=True)
    for op in ("StringSplit", "StringSplitV2"):
        case(op, NONE, " ", open_shape=True)
        case(op, "a b", " ", fails=True)
        case(op, ["a b"], [" "], fails=True)


def ngrams():
    def join(data, splits, widths, pad=0, keeps=False, fails=False):
        pads = {"left_pad": "<", "right_pad": ">", "pad_width": pad}
        attrs = {"separator": "_", "ngram_widths": widths, "preserve_short_sequences": keeps}
        case("StringNGrams", data, splits, **pads, **attrs, open_shape=True, fails=fails)

    words = ["a", "b", "c", "", "e"]
    for widths in ([1], [2, 1], [3], [6]):
        for pad, keeps in ((0, False), (0, True), (-1, True), (1, True)):
            join(words, [0, 4, 4, 5], widths, pad, keeps)
    join(words, np.int64([0, 5]), [], 2, True)
    join(NONE, [0, 0, 0], [2], -1)
    for splits in ([1, 5], [0, 4], [0, 6, 5]):
        join(words, splits, [2], fails=True)
    join(words, [0, 5], [0], fails=True)


def segments():
    grid = [["", "b"], ["c", ""], ["e", "f"]]
    for dtype in INTS:
        case("UnsortedSegmentJoin", grid, dtype([1, 1, 1]), dtype(3), separator="-")
    case("UnsortedSegmentJoin", grid, [[0, 1], [1, 0], [0, 0]], 2)
    for ids in ([0, 2, 0], [0, -1, 0], [0, 0]):
        case("UnsortedSegmentJoin", grid, ids, 2, fails=True)


def decoding():
    for errors in ("replace", "ignore"):
        for controls in (False, True):
            policy = {"errors": errors, "replace_control_characters": controls}
            policy["input_encoding"] = "UTF-8"
            case("UnicodeDecodeWithOffsets", MALFORMED, **policy, open_shape=True)
            case("UnicodeTranscode", MALFORMED, **policy, output_encoding="UTF-8")
    narrow = {"Tsplits": tf.int32, "replacement_char": 63, "open_shape": True}
    case("UnicodeDecode", [MALFORMED[:2], MALFORMED[2:]], input_encoding="utf8", **narrow)
    case("UnicodeDecode", NONE, input_encoding="UTF-8", open_shape=True)
    for encoding in ("UTF-16-BE", "UTF-16-LE", "UTF-16", "UTF-32-BE", "ISO-8859-1", "US-ASCII"):
        texts = [b"\xd8\x00\x00a\xe9", b"", "né😀".encode(encoding, "ignore")]
        case("UnicodeDecodeWithOffsets", texts, input_encoding=encoding, open_shape=True)
    for form in FORMS:
        case("UnicodeTranscode", MALFORMED, input_encoding="UTF-8", output_encoding=form)
    strict = {"input_encoding": "UTF-8", "errors": "strict"}
    case("UnicodeDecode", MALFORMED, **strict, fails=True)
    strict["replace_control_characters"] = True
    case("UnicodeDecode", "\x01", **strict, open_shape=True)
    case("UnicodeTranscode", "\x01", **strict, output_encoding="UTF-8", fails=True)
    case("UnicodeDecode", "a", input_encoding="no such", fails=True)
    case("UnicodeDecode", "a", input_encoding="UTF-8", replacement_char=-1, fails=True)


def encoding():
    points = [65, 0xE9, 0x20AC, 0x1F600, 0, 0xFFFF, 0xD800, 0x110000, -1]
    for form in FORMS:
        for errors in ("replace", "ignore"):
            case("UnicodeEncode", points, [0, 4, 4, 9], output_encoding=form, errors=errors)
    utf8 = {"output_encoding": "UTF-8"}
    case("UnicodeEncode", points, np.int64([0, 9]), **utf8, replacement_char=63)
    case("UnicodeEncode", np.int32([]), [0], **utf8)
    case("UnicodeEncode", points, [0, 9], **utf8, errors="strict", fails=True)
    for splits in ([1, 9], [0, 8], [0, 10, 9]):
        case("UnicodeEncode", points, splits, **utf8, fails=True)
    case("UnicodeScript", [[*points, 0x416, 0x4E2D, 0x301]])
    for op in ("StringLower", "StringUpper"):
        case(op, ["İΣΣ Éß", "ǅŉ", "Az", b"A\xffz", ""], encoding="utf-8")
        case(op, "a", encoding="latin-1", fails=True)


def buckets():
    for dtype in (np.float32, np.float64, *INTS):
        case("Bucketize", random((2, 5), dtype, -1, 1), boundaries=[-3.0, 0.0, 0.0, 0.5, 9.0])
    case("Bucketize", [np.nan, np.inf, -np.inf, 0.1, -0.0], boundaries=[0.0, 0.1])
    case("Bucketize", np.float64([0.1]), boundaries=[0.1])
    case("Bucketize", np.int64([2**24 + 3]), boundaries=[2.0**24 + 4])
    case("Bucketize", [np.nan, -1.0, 30.0, 99.0], boundaries=[float(i) for i in range(70)])
    case("Bucketize", 1.0, boundaries=[])
    case("Bucketize", 1.0, boundaries=[2.0, 1.0], fails=True)
    texts = ["", "a", "é2345", "12345678", "123456789abcdefé"]
    for count in (7, 2**62):
        case("StringToHashBucket", texts, num_buckets=count)
        case("StringToHashBucketStrong", texts, num_buckets=count, key=[3, -(2**40)])
    case("StringToHashBucketStrong", texts, num_buckets=3, key=[3], fails=True)
    for data in (texts, [texts], [["a"], ["b"]], random((2, 3)), np.zeros((2, 0)), NONE):
        case("Fingerprint", data, "farmhash64")
    case("Fingerprint", "a", "farmhash64", fails=True)
    case("Fingerprint", ["a"], "md5", fails=True)


def base64():
    for pad in (False, True):
        case("EncodeBase64", [b"", b"\xfb", b"\xff\xfe", b"abc", b"abcd"], pad=pad)
    case("DecodeBase64", [["", "YQ", "YR=="], ["YWI=", "-_-_", "YWJjZA"]])
    for text in ("Y", "YQ=", "+/+/", "YQ==YQ==", "====", "Y===", "YQ=a"):
        case("DecodeBase64", text, fails=True)


def formatting():
    floats = [0.1, 1e-10, 1e7, 1 / 3, np.nan, -np.inf, -0.0, 123456.0]
    for dtype in (np.float32, np.float64, BFLOAT16):
        case("StringFormat", (np.array(floats).astype(dtype),), summarize=-1)
    others = (np.int8([-65]), np.uint64([2**63]), [True], np.float16(0.1), b"a'\"\n\x011\\\x7f")
    case("StringFormat", others, template="{}{} and {}, {}: {}.", placeholder="{}")
    cube = np.arange(45, dtype=np.int32).reshape(3, 3, 5)
    for count in (-1, 0, 1, 2):
        values = (cube, 1, np.complex64([1, 2, 3]), np.zeros((2, 0)), np.zeros((0, 2)))
        case("StringFormat", values, template="%s|" * 5, summarize=count)
    case("StringFormat", (1, 2), fails=True)
    case("Print", [1.0, 2.0], (cube,), first_n=0)


def replacing():
    texts = ["It's <br /><br />a-b]c [d]  e^\\!?", "né,\t€ 12+3", "", b"a\xff,b"]
    patterns = [r"[!\"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']", "<br />", "[^ a-z.?]", r"\s+"]
    patterns += ["([?.!,¿])", r"[]a]+", r"\+", r"(\W+)", "[a][b]", "[[:digit:]]", "(a)|(b)"]
    for pattern in patterns:
        for rewrite in ("", r"<\0\\>"):
            case("RegexReplace", texts, pattern, rewrite)
    for pattern in ("([,!])", "[,!]"):
        case("StaticRegexReplace", texts, pattern=pattern, rewrite=r" \1 ")


def record():
    splitting()
    ngrams()
    segments()
    decoding()
    encoding()
    buckets()
    base64()
    formatting()
    replacing()
