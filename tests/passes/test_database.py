import pytest

from autocf.passes import FixedPoint, PassError, PassFailed, Query, Report, Sequence, Sweep, split


def appending(letter):
    return lambda text: text + letter


@pytest.fixture
def database():
    root, inner = Sequence("root"), Sequence("inner")
    root.register("a", appending("a"))
    root.register("inner", inner, "optimize")
    inner.register("b", appending("b"), "cheap")
    inner.register("c", appending("c"))
    root.register("d", appending("d"), "optimize", "cheap")
    root.register("e", appending("e"), "optimize", default=False)
    return root


@pytest.mark.parametrize(
    ("passes", "ran"),
    [
        (None, "abcd"),
        ("+e", "abcde"),
        ("-optimize", "a"),
        ("-inner", "ad"),
        ("&cheap", "abd"),
        ("inner(-cheap)", "acd"),
        ("-c, +e", "abde"),
        ("@b", "ab"),
        ("@inner", "abc"),
        (["-optimize", appending("!")], "a!"),
        (Query(exclude=frozenset("b")), "acd"),
    ],
)
def test_queries(database, passes, ran):
    assert database.select(passes).run("") == ran


@pytest.mark.parametrize(
    ("passes", "message"),
    [
        ("-a", "'a', which is required"),
        ("-chaep", "did you mean 'cheap'"),
        ("inner(-d)", "named 'd'"),
        ("a(-b)", "not a database"),
        ("@cheap", "is a tag"),
        ("inner(-b", "lacks its"),
        ("-b)", "unmatched"),
        ("*b", "cannot read"),
        (3, "must be text"),
    ],
)
def test_bad_queries(database, passes, message):
    with pytest.raises(PassError, match=message):
        database.select(passes)


@pytest.mark.parametrize(("name", "tags"), [("a", ()), ("cheap", ()), ("new", ("d",)), ("two words", ())])
def test_clashes_are_refused_at_any_depth(database, name, tags):
    with pytest.raises(PassError):
        database["inner"].register(name, appending("x"), *tags)


def test_a_database_cannot_contain_itself(database):
    with pytest.raises(PassError, match="contain itself"):
        database["inner"].register("again", database)


def test_position_tags_and_removal(database):
    database.register("first", appending("<"), before="a")
    database.register("second", appending(">"), after="a")
    database.add_tags("c", "cheap")
    database.remove_tags("b", "cheap")
    database.unregister("d")
    assert database.select("&cheap").run("") == "<a>c"


def test_a_database_is_reused_under_another_name(database):
    database.register("again", database["inner"], "optimize")
    assert database.select("again(-b)").run("") == "abcdc"


def test_fixed_point_with_cleanup_final_and_cap():
    database = FixedPoint("shrink", max_rounds=3)
    database.register("chop", lambda text: text[1:] if text.startswith("x") else None)
    database.register("trim", str.strip, role="cleanup")
    database.register("shout", str.upper, role="final")
    report = Report()
    assert database.select().run("x x y", report) == "Y"
    assert (report.fired["chop"], report.capped) == (2, [])
    assert database.select().run("xxxxx", report) == "XX"
    assert report.capped == ["shrink"]


def test_node_rules_share_one_walk():
    walks = []

    def walk(nodes, rule):
        walks.append(nodes)
        return [rule(node) or node for node in nodes]

    database = Sweep("rules", walk)
    database.register("halve", lambda n: n // 2 if n % 2 == 0 else None)
    database.register("negate", lambda n: -n if n > 2 else None)
    assert database.select().run([1, 4, 5]) == [1, 2, -5]
    assert len(walks) == 1


def test_passes_are_timed_and_a_failure_is_named(database):
    database["inner"].register("broken", lambda text: 1 / 0)
    report = Report()
    with pytest.raises(PassFailed, match="'broken' failed: ZeroDivisionError"):
        database.select().run("", report)
    assert list(report.seconds) == ["a", "b", "c", "broken"]


def test_one_query_names_passes_of_two_databases(database):
    other = Sequence("other")
    other.register("z", appending("z"), "optimize")
    first, second = split("-b -z", database, other)
    assert (database.select(first).run(""), other.select(second).run("")) == ("acd", "")
    with pytest.raises(PassError, match="'y'"):
        split("-y", database, other)


def test_the_tree_shows_what_is_off(database):
    rows = database.describe("-c").splitlines()
    assert [row.split()[0] for row in rows if "(off)" in row] == ["c", "e"]
