"""Templates of expressions, by the kind of their value. `grammar` explains the holes.

A kind is wider than a type: an "int" may be Python's or NumPy's, and a "float" may have 32 or 64 bits, or be an integer
on some paths. "floats", "ints", "mask" and "small" (8 or 16 bits) are arrays of N numbers, and "grid" has two axes.
Every result is defined to the last bit, so there is no exp, sin or float dot, and powers and logarithms are exact ones.
"""

from benchmarks.generated import syntax


def _split(text: str) -> list[str]:
    """The templates are separated by semicolons or by lines."""
    return [template.strip() for template in text.replace("\n", ";").split(";") if template.strip()]


# These have no holes, and end the recursion.
LITERALS = {
    "int": _split("0; 1; 2; 3; 7; (-1); (-5); 12; 100"),
    "float": _split("0.1; (self.t * 0.1); 0.2; 0.3; 0.7; 1.1; (-0.1); (-2.5); 0.5; 1.0; 3.3; 1e-3; 0.0"),
    "bool": _split("True; False; (self.t % 2 == 0); (self.t % 3 == 1); (self.t > 4)"),
    "floats": _split("np.full(N, 0.1); np.full(N, 0.7, np.float32); (TABLE * self.t); np.ones(N)"),
    "ints": _split("np.arange(N); (np.arange(N) ^ self.t); np.ones(N, int); np.full(N, 3, np.int32)"),
    "mask": _split("(np.arange(N) % 3 == self.t % 3); np.zeros(N, bool)"),
    "small": _split("np.full(N, 100, np.int8); np.full(N, 200, np.uint8); np.full(N, 300, np.int16)"),
    "grid": _split("np.full((ROWS, COLUMNS), 0.1)"),
    "list": _split("[0.1, 0.2, 0.3]; [1, 0.5, 2]"),
    "tuple": _split("(2, 0.1); (0, 0.7)"),
    "dict": _split("{'a': 0.1, 'b': 2.0}"),
    "maybe": _split("None"),
    "text": _split("'low'; 'high'"),
    "order": _split("<; <=; >; >=; ==; !="),
    "real type": _split("float; np.float32; np.float32; np.float64"),
    "whole type": _split("int; np.int32; np.int64"),
    "small type": _split("np.int8; np.uint8; np.int16"),
    "key": _split("'a'; 'b'"),
    "threshold": _split("0.1; 0.2; 0.3; 0.6; 0.7; 1.0; 1.1; 0; 2"),
    "divisor": _split("2; 3; 7; (-3); 10"),
    "real divisor": _split("0.1; 0.3; 3; 7.0; (-0.7); 2.5"),
    "reduction": _split("sum; sum; sum; mean; mean; max; min; var; std"),
}

EXPRESSIONS = {
    "position": _split("<int> % N; self.t % N; self.t % N; 0; 1; -1; -1 - self.t % N"),
    "place": _split("<int> % 3; self.t % 3; 0; 2; -1"),
    "cell": _split("self.t % ROWS, <int> % COLUMNS; 0, 1; -1, self.t % COLUMNS"),
    "rare": _split("""
        self.t == 7; self.t % 5 == 4; self.t > 8 and <bool>; <int> % 7 == 3; self.episode == 2 and self.t > 3
    """),
    "int": _split("""
        (<int> + <int>); (<int> - <int>); (<int> * <int> % 101); (<int> // <divisor>); (<int> % <divisor>); (-<int>)
        (<int> & <int>); (<int> | <int>); (<int> ^ <int>); (~<int>); (<int> << 2); (<int> >> self.t % 3)
        ((<int> % 9) ** 2); (2 ** (self.t % 5)); (<int> // (self.t + 1)); abs(<int>); (+<int>); (<int> + <bool>)
        min(<int>, <int>); max(<int>, <int>, 0); divmod(<int>, <divisor>)[1]; (<int> if <bool> else <int>)
        (<int> or <int>); (<int> and <int>); int(<bool>); int(<float>); int(<float> * 10); round(<float>)
        math.floor(<float>); math.ceil(<float>); <whole type>(<int>); np.sign(<int>); np.clip(<int>, -3, 9)
        <ints>[<position>]; <ints>[<position>]; <ints>.sum(); np.max(<ints>); <ints>.min(); np.argmax(<floats>)
        <ints>.argmin(); np.argmin(<&small>); np.count_nonzero(<mask>); <mask>.sum(); np.dot(<ints> % 5, <ints> % 7)
        np.prod(<ints>[:3] % 5); int(<&small>[<position>]); int(<&small>.max()); <&ints>[<position>].item()
        len(<&floats>[<mask>]); len(np.flatnonzero(<mask>)); <&ints>[<mask>].sum(); len(<&list>); <&grid>.shape[1]
        <&tuple>[0]; sum(v > <threshold> for v in <&floats>); sum([i * v for i, v in enumerate(<&ints>[:3])])
        <&list>.count(<float>); sum(range(<int> % 5)); (3, 1, 4)[<place>]; {0: 5, 1: -2, 2: 9}[<int> % 3]
        int(100 * (self.t * self.t) ** 1.5); int(math.pow(<int> % 9, 2)); int(pow(10.0, self.t % 5))
        int(math.log2(2 ** (self.t % 12))); int(math.log10(10 ** (self.t % 7))); int((self.t * self.t) ** 0.5)
        int(math.log(10 ** (self.t % 7), 10)); int(math.log(3 ** (self.t % 9)) / math.log(3)); pow(<int> % 7, 3)
    """),
    "float": _split("""
        (<float> + <float>); (<float> + <float>); (<float> - <float>); (<float> * <float>); (<float> * 0.1)
        (<float> * <int>); (<int> + <float>); (<int> * 0.1); (<int> / <divisor>); (<float> / <real divisor>)
        (<float> / (abs(<float>) + 0.3)); (<float> // <real divisor>); (<float> % <real divisor>); (-<float>)
        (<float> * <bool>); abs(<float>); min(<float>, <float>); max(<float>, <float>); max(0, <float>)
        (<float> if <bool> else <float>); (<int> if <bool> else <float>); (<float> or <float>); float(<float>)
        float(<int>); <real type>(<float>); np.float32(<float>); math.sqrt(abs(<float>)); np.sqrt(abs(<float>))
        math.fabs(<float>); math.radians(<float>); np.degrees(<float>); np.round(<float>, 1); np.floor(<float>)
        np.clip(<float>, -0.7, 1.1); np.maximum(<float>, <float>); np.fmod(<float>, 0.3); np.square(<float>)
        divmod(<float>, 0.3)[1]; <floats>[<position>]; <floats>[<position>]; <&floats>[<position>]
        <floats>.<reduction>(); <floats>.<reduction>(); np.<reduction>(<floats>); np.<reduction>(<&floats>[1:])
        <&floats>[::-1].sum(); <&floats>[::2].<reduction>(); <&floats>[<mask>].sum(); <&floats>[: self.t % N].sum()
        <ints>.mean(); np.var(<ints>); <mask>.mean(); np.prod(<floats>[:3]); <&floats>[[0, 2, 1]][<place>]
        <&floats>[<position>].item(); sum(<floats>); max(<floats>); np.sum(<list>); np.mean(<list>)
        np.append(<&floats>[:3], <float>).sum(); np.concatenate([<&floats>[:2], <&ints>[:2]])[self.t % 4]
        <grid>[<cell>]; <grid>.<reduction>(); <&grid>[self.t % ROWS].<reduction>(); <&grid>[:, 1].sum()
        <&grid>[1][self.t % COLUMNS]; <&grid>.flatten()[self.t % 4]; <list>[<place>]; <&list>[<place>]; sum(<list>)
        min(<list>); <&tuple>[1]; <&dict>[<key>]; <&dict>.get(<key>, 0.5); <&dict>.get('z', <float>)
        sum(<&dict>.values()); max(v * 0.1 for v in <&list>); sum(v * w for v, w in zip(<&floats>, <&ints>))
        sum(v for v in reversed(<&list>)); sum(v for k, v in <&dict>.items() if k != 'a')
        (<float> if <&maybe1> is None else <&maybe1>); (<&maybe> or <float>); {'low': 0.1, 'high': 3}[<text>]
    """),
    "bool": _split("""
        (<float> <order> <threshold>); (<float> <order> <threshold>); (<float> <order> <float>); (<int> <order> <int>)
        (<int> <order> <float>); (<int> % 2 == 0); (0 < <float> <= 1.1); (not <bool>); (<bool> and <bool>)
        (<bool> or <bool>); (<bool> & <bool>); (<bool> | <bool>); (<bool> ^ <bool>); bool(<int>); bool(<float>)
        (<int> in (1, 2, 7)); (<float> in <&list>); (<int> not in <&ints>); (<&maybe> is None); (<text> == 'low')
        <mask>[<position>]; <mask>.any(); np.all(<mask>); any(v > <threshold> for v in <&list>)
        all(v < 3 for v in <&floats>); np.array_equal(<ints>, <ints>); np.isclose(<float>, 0.3)
        math.isfinite(<float>); (<&small>[<position>] > 50); (<&floats>[<position>] <order> <threshold>)
        isinstance(<&floats>, np.ndarray); isinstance(<&list>, (list, tuple))
    """),
    "floats": _split("""
        (<floats> + <floats>); (<floats> - <float>); (<floats> * <float>); (<floats> * 0.1); (<float> - <floats>)
        (<floats> * <floats>); (<floats> / <real divisor>); (<ints> * 0.1); (<ints> / <divisor>); (<floats> + <ints>)
        (<floats> * <mask>); (<floats> % <real divisor>); (<floats> // 0.3); (<floats> ** 2); (-<floats>)
        np.abs(<floats>); np.sqrt(np.abs(<floats>)); np.clip(<floats>, 0.1, 1.1); <floats>.clip(-1, 2)
        np.minimum(<floats>, <float>); np.maximum(<floats>, <floats>); np.where(<mask>, <floats>, <float>)
        np.where(<mask>, 0.1, <floats>); np.round(<floats>, 1); np.rint(<floats>); np.ceil(<floats>); np.sign(<floats>)
        np.cumsum(<floats>); np.sort(<floats>); <floats>.astype(<real type>); <ints>.astype(<real type>)
        <&small>.astype(<real type>); <floats>.copy(); np.array(<floats>, <real type>); <floats>[::-1].copy()
        np.full(N, <float>, <real type>); (np.zeros_like(<floats>) + <float>); <&floats>[<ints> % N]
    """),
    "ints": _split("""
        (<ints> + <ints>); (<ints> - <int>); (<ints> * <int> % 101); (<ints> // <divisor>); (<ints> % <divisor>)
        (<ints> & 6); (<ints> ^ <ints>); (<ints> >> 1); (-<ints>); (<ints> + <mask>); np.abs(<ints>)
        np.clip(<ints>, 0, 5); np.maximum(<ints>, <int>); np.where(<mask>, <ints>, <int>); np.cumsum(<mask>)
        np.sort(<ints>); (<floats> * 10).astype(<whole type>); <mask>.astype(<whole type>)
        <&small>.astype(<whole type>); <ints>.copy(); np.square(<ints> % 9); np.full(N, <int>)
    """),
    "mask": _split("""
        (<floats> <order> <threshold>); (<floats> <order> <threshold>); (<floats> <order> <float>)
        (<ints> <order> <int>); (<ints> % 2 == 0); (~<mask>); (<mask> & <mask>); (<mask> | <mask>); (<&small> > 50)
        np.logical_and(<mask>, <mask>); np.logical_not(<mask>); <ints>.astype(bool); <&mask>[<ints> % N]
    """),
    "small": _split("(<ints> % 100).astype(<small type>); <&small>.copy()"),
    "grid": _split("""
        (<grid> * <float>); (<grid> + <grid>); (<grid> - <&grid>[0]); np.clip(<grid>, -1, 1.1); <grid>.copy()
        <grid>.astype(<real type>); np.where(<grid> > <threshold>, <grid>, 0.1)
    """),
    "list": _split("""
        [<float>, <float>, <int>]; [v * <float> for v in <&list>]; list(<&list>); <&list>.copy(); <&list>[::-1]
        (<&list>[1:] + [<float>]); list(reversed(<&list>)); <floats>[:3].tolist(); ([<float>] * 3)
        [v - w for v, w in zip(<&list>, <&floats>)]; list(v + i for i, v in enumerate(<&list>, 1))
        [*<&dict>.values(), <float>]
    """),
    "tuple": _split("(<int>, <float>); (<&tuple>[0], <float>); tuple([<int>, <float>])"),
    "dict": _split("{'a': <float>, 'b': <float>}; <&dict>.copy(); {k: v * 0.1 for k, v in <&dict>.items()}"),
    "maybe": _split("(<float> if <bool> else None); <float>"),
    "text": _split("('low' if <bool> else 'high'); ('low', 'high')[<int> % 2]"),
}

for _kind, _templates in syntax.EXPRESSIONS.items():
    EXPRESSIONS[_kind] += _split(_templates)

# The compiler writes these out number by number, so only classes with short arrays have them.
UNROLLED = {"floats": _split("np.array([v * 0.1 for v in <&floats>])")}

# A sound compiler may well decline these, so few classes have one.
DARING_EXPRESSIONS = _split("""
    int(<&small>[<position>] + <&small>[<position>]); int((<&small> ** 2)[<position>]); int(<&small>.sum())
    int((<&small> * 3).max()); int((-<&small>)[0]); int(np.abs(<&small> - 100)[1]); int(np.cumsum(<&small>)[-1])
    int(np.square(<&small>)[0]); int(np.dot(<&small1>, <&small1>)); int((<ints> * 50).astype(<small type>)[1])
    int(<bool> + <bool>); int((<mask> + <mask>).sum()); int(~<bool>); int(isinstance(<float>, float))
    int(isinstance(<float>, int)); int(isinstance(<int>, int)); int(isinstance(<bool>, bool))
    int(isinstance(<float>, np.floating)); np.argmax(<grid>); int(<&floats> is <&floats>)
    int((16777217 if <bool> else np.float32(0.5)) + 0); int(np.argmin(<mask>))
    round(<float>, 1); round(<float>, 2); <&grid>.T.sum(); <&grid>[:, 1:].sum(); <&grid>[::-1].mean()
    <&grid>.sum(axis=0)[1]; <&grid>.T[1, 0]; <&grid>.ravel()[3]; <&grid>.reshape(-1).sum(); np.median(<floats>)
    sum(map(abs, <&list>)); sorted(<&list>)[1]; next(v for v in <&list>); math.fsum(<&list>)
    (<&small>[<position>] * 0.1); (<&small> * np.float32(0.1))[1]; <&small>.mean(); (<&grid>.T * 0.1).sum()
    (np.where(<bool>, <float>, <int>) * 0.1); np.sum(<floats>, dtype=np.float32)
    np.std(<floats>, ddof=1); max(<&dict1>[k] for k in <&dict1>)
""")
