"""Random templates in the supported subset, from a grammar that knows each expression's type.

In a production, <kind> stands for another. Operands are often left without brackets, so that
precedence is tested too; that, and the `wrong` productions, also make templates that must fail.
"""
import re

VARIABLES = {
    "n": 7, "zero": 0, "minus": -3, "x": 2.5, "tiny": 0.00001, "yes": True, "nothing": None,
    "word": "Hello", "empty": "", "padded": " \t spaced out\u00a0\n",
    "line": "the quick-brown fox (jumps) over: a <lazy> d'og & co",
    "lines": "one\n\n two\r\nthree\n", "foreign": "Żółw ĆMA привет 日本語 🎉",
    "numbers": [3, -1, 4, 1, 5, 1.0, 2.5], "none_at_all": [],
    "words": ["pear", "Apple", "fig", "apple", "", "Élan"],
    "scores": {"b": 2, "A": 3, "c": 1},
    "users": [
        {"name": "Ada", "age": 36, "admin": True, "home": {"city": "London"}},
        {"name": "bob", "age": 17, "admin": False, "home": {"city": "Bern"}, "nick": "b"},
        {"name": "Cy", "age": 36, "admin": False, "home": {"city": "aarhus"}},
    ],
}

# For each kind: the productions that end a derivation, then those that go on.
GRAMMAR = {
    "small": (["0", "1", "2", "3", "-1", "-2", "5"], []),
    "flag": (["true", "False"], []),
    "int": (
        ["<small>", "n", "zero", "minus", "1_000", "scores.b", "scores['A']", "users.1.age", "v"],
        ["<int> + <int>", "<int> - <int>", "<int> * <int>", "<int> // <int>", "<int> % <int>",
         "-<int>", "+<int>", "(<small> ** 3)", "(2 ** 3 ** 2)", "<list>|length", "<text>|count",
         "<text>|wordcount", "<number>|int", "<numeral>|int", "<numeral>|int(9)", "<int>|abs",
         "scores.get(<key>, 0)", "users|sum(attribute='age')", "<int>|round"]),
    "number": (
        ["x", "tiny", "0.1", "1e3", "2.675", "1e16", "-0.5", "<int>"],
        ["<int>", "<number> + <number>", "<number> - <number>", "<number> * <number>",
         "<number> / <number>", "<number> // <number>", "<number> % <number>", "(x ** <small>)",
         "-<number>", "<number>|abs", "<number>|round", "<number>|round(2)", "<numeral>|float",
         "<number>|round(1, 'ceil')", "<number>|round(method='floor')", "<numbers>|sum",
         "<numbers>|min", "<numbers>|max", "<numbers>[<small>]", "<numbers>|last", "yes + <int>",
         "<number> if <bool> else <number>", "<wrong>"]),
    "numeral": (["'42'", "' -7 '", "'+3'", "'3.9'", "'1e2'", "'abc'", "empty", "nothing"], []),
    "key": (["'b'", "'A'", "'z'"], []),
    "needle": (["'o'", "' '", "'ll'", "'the'", "'ó'", "''", "'\\n'"], []),
    "text": (
        ["word", "empty", "padded", "line", "lines", "foreign", "'a\\tb\\u00e9\\x41\\q'",
         '"}} %} \'"', "users[0].home.city", "w"],
        ["<text> ~ <scalar>", "<text> + <text>", "<text> * <small>", "<text>|upper",
         "<text>|lower", "<text>|title", "<text>|capitalize", "<text>|trim", "<text>|reverse",
         "<text>|trim('Hoe ')", "(<text>).strip()", "(<text>).lstrip('t H')", "(<text>).rstrip()",
         "(<text>).upper()", "<text>|replace(<needle>, <text>)", "<text>|first", "<text>|last",
         "(<text>).replace(<needle>, '_', <small>)", "<text>|indent", "<text>|indent(2, true)",
         "<text>|indent('> ', blank=<flag>)", "<text>|truncate(12)", "<scalar>|string",
         "<text>|truncate(9, <flag>, '…', 0)", "(<text>)[<small>]", "(<text>)<slice>",
         "<list>|join(', ')", "<list>|join", "'-'.join(<texts>)", "<texts>|first", "<texts>|max",
         "<texts>|min(case_sensitive=true)", "<users>|join('/', attribute='name')",
         "missing|default(<text>)", "<text>|d('-', true)", "users[<small>].nick|default('?')",
         "'%s|%5s|%-6.2s|%%'|format(<scalar>, <scalar>, <text>)", "<text> or <text>",
         "'%d %03d %+d'|format(<number>, <int>, <int>)", "<text> and <text>",
         "('%.2f|%08.3f|%f' % (<number>, <number>, <number>))", "('%s!' % word)",
         "(<text> if <bool> else <text>)", "<wrong>"]),
    "slice": (["[<small>:]", "[:<small>]", "[<small>:<small>]", "[::<small>]", "[:]",
               "[<small>:<small>:<small>]", "[-9:99]"], []),
    "bool": (
        ["<flag>", "yes", "missing is defined", "scores.z is undefined", "nothing is none"],
        ["<number> <order> <number>", "<int> <order> <int> <order> <int>", "not <any>",
         "<text> <order> <text>", "<numbers> <order> <numbers>", "<any> == <any>",
         "<bool> and <bool>", "<bool> or <bool>", "<needle> in <text>", "<int> in <numbers>",
         "<text> not in <texts>", "<key> in scores", "(<int> is odd)", "(<int> is not even)",
         "(<int> is divisibleby 3)", "((<any>) is <type>)", "<int> is gt(<int>)",
         "(<text>).startswith(<needle>)", "(<text>).endswith(('o', 'co'))"]),
    "order": (["==", "!=", "<", "<=", ">", ">="], []),
    "type": (["none", "boolean", "true", "false", "integer", "float", "number", "string",
              "mapping", "sequence", "iterable", "defined"], []),
    "numbers": (
        ["numbers", "none_at_all", "[1, 2,]", "(range(<small>)|list)"],
        ["[<number>, <number>]", "(range(<small>, <small>, <small>)|list)", "<numbers>|sort",
         "(<numbers> + <numbers>)", "(<numbers> * <small>)", "(<numbers>)<slice>",
         "<numbers>|sort(reverse=true)", "<numbers>|unique|list", "<numbers>|reverse|list",
         "<numbers>|select('odd')|list", "<numbers>|reject('<order>', <small>)|list",
         "<numbers>|select|list", "<numbers>|map('abs')|list", "<texts>|map('length')|list",
         "<numbers>|select('in', [1, 4])|list", "scores.values()|list",
         "<users>|map(attribute='age')|list"]),
    "texts": (
        ["words", "scores|list", "scores.keys()|list"],
        ["[<text>, <text>]", "(<text>).split()", "(<text>).split(<needle>)", "<text>|list",
         "(<text>).split(none, <small>)", "(<text>).split(' ', <small>)", "<texts>|sort",
         "(<text>).splitlines()", "<texts>|sort(<flag>, <flag>)", "<texts>|unique|list",
         "<texts>|map('upper')|list", "<texts>|map('replace', 'p', 'b')|list",
         "<users>|map(attribute='home.city')|list",
         "<users>|map(attribute='nick', default='-')|list"]),
    "users": (
        ["users"],
        ["<users>|selectattr('admin')|list", "<users>|rejectattr('age', 'lt', 18)|list",
         "<users>|selectattr('nick', 'defined')|list", "<users>|sort(attribute='home.city')",
         "<users>|sort(attribute='age', reverse=<flag>)", "<users>|unique(attribute='age')|list"]),
    "pairs": (["scores.items()", "scores|items", "scores|dictsort", "[[1, 'a'], (2, 'b')]",
               "scores|dictsort(by='value', reverse=true)", "scores|dictsort(true)"], []),
    "list": (["<numbers>", "<texts>"], []),
    "scalar": (["(<number>)", "(<text>)", "(<bool>)", "nothing"], []),
    "any": (["<scalar>", "(<list>)", "(<users>)", "{'k': {'j': <scalar>}, 'a': <list>, 'e': {}}",
             "((<list>)|batch(2)|list)", "((<list>)|batch(3, 0)|list)"], []),
    "wrong": (["(missing ~ '')", "(scores.z + 1)", "(1 + 'a')", "(n < 'a')", "(n|length)",
               "(nothing.a.b)", "(1 in 2)", "(1 +)"], []),
    "trim": (["", "", "-"], []),
    "prose": (["a", " ", " b\n", "\n  ", "{ c }", "} %", "é"], []),
    "print": (["<any>", "<number>", "<text>", "<text>", "<bool>", "<text> if <bool>",
               "(<any>)|tojson", "(<any>)|tojson(2)", "(<text>)|e"], []),
    "turn": (["index", "index0", "first", "last", "length", "revindex", "revindex0",
              "previtem|default('^')", "nextitem is defined"], []),
    "body": (
        ["<prose>", "<prose>{{<trim> <print> <trim>}}<prose>", "{{ v }}{{ w }}"],
        ["<body><body>", "<body>{{<trim> <print> <trim>}}<body>",
         "<prose>{#<trim> {{ note <trim>#}<prose>",
         "{%<trim> raw <trim>%} {{ a }} {% if %} {%<trim> endraw <trim>%}",
         "{%<trim> if (<any>) <trim>%}<body>{%<trim> endif <trim>%}",
         "{% if (<bool>) %}<body>{% elif (<bool>) %}<body>{%<trim> else %}<body>{% endif %}",
         "{% for w in (<texts>) <trim>%}{{ loop.<turn> }}<body>{% else %}<body>{% endfor %}",
         "{% for v in range(4) if (<bool>) %}<body>{{ loop.<turn> }}{%<trim> endfor %}",
         "{% for a, b in <pairs> %}{{ a }}={{ b }}<body>{% endfor %}",
         "{% set v = (<int>)|int %}<body>", "{% set v, w = (<small>, <text>) %}<body>",
         "{% set w %}<body>{% endset %}<body>"]),
}

START = "{% set v = 1 %}{% set w = 'w' %}<body><body>"


def expand(rng, production, depth):
    def replace(match):
        kind = match.group(1)
        leaves, branches = GRAMMAR[kind]
        if not branches:
            return expand(rng, rng.choice(leaves), depth)
        choices = branches if rng.random() < depth / 3 else leaves
        text = expand(rng, rng.choice(choices), depth - 1)
        bare = kind == "body" or (kind in ("int", "number", "bool") and rng.random() < 0.5)
        return text if bare else f"({text})"

    return re.sub(r"<([a-z]+)>", replace, production)


def template(rng):
    return expand(rng, START, rng.randint(2, 4))


def expression(rng):
    return expand(rng, "{{ <print> }}", rng.randint(1, 4))
