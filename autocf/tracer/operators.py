"""The staged counterpart of each operator of the runtime."""

import autocf.tracer.extensions  # noqa: F401
from autocf.overloads.callees import class_body, unconverted, with_
from autocf.overloads.libraries.mappings import dict_of, entries, set_of
from autocf.overloads.libraries.methods import addend, united
from autocf.overloads.strings.formatting import formatted
from autocf.overloads.strings.percent import percent
from autocf.overloads.syntax.comparisons import eq, in_, is_, ne, ordered
from autocf.overloads.syntax.items import getitem
from autocf.overloads.syntax.names import attr, bound, delattr_, spread, unpack
from autocf.overloads.syntax.text import shown, text
from autocf.overloads.tail_calls import tail
from autocf.signals import Staging
from autocf.staging.control.conditionals import and_, both, check, either, if_, if_exp, not_, or_
from autocf.staging.control.generators import generate, pulled, pulled_truth, pushing
from autocf.staging.control.handlers import raised, try_
from autocf.staging.control.loops import delegate, for_, while_
from autocf.staging.control.raising import is_fatal
from autocf.staging.heap.access import use_attribute
from autocf.tracer.entry import enter_callable, run
from autocf.tracer.own_writes import call, delitem, setitem


class _Operators:
    """Its members are static, so that they see the converted function's frame right above the runtime's."""

    run = staticmethod(run)
    enter_callable = staticmethod(enter_callable)
    unconverted = staticmethod(unconverted)
    if_ = staticmethod(if_)
    while_ = staticmethod(while_)
    for_ = staticmethod(for_)
    try_ = staticmethod(try_)
    with_ = staticmethod(with_)
    raised = staticmethod(raised)
    is_fatal = staticmethod(is_fatal)
    if_exp = staticmethod(if_exp)
    and_ = staticmethod(and_)
    or_ = staticmethod(or_)
    both = staticmethod(both)
    either = staticmethod(either)
    not_ = staticmethod(not_)
    is_ = staticmethod(is_)
    in_ = staticmethod(in_)
    eq = staticmethod(eq)
    ne = staticmethod(ne)
    ordered = staticmethod(ordered)
    united = staticmethod(united)
    check = staticmethod(check)
    call = staticmethod(call)
    tail = staticmethod(tail)
    attr = staticmethod(attr)
    use_attribute = staticmethod(use_attribute)
    class_body = staticmethod(class_body)
    bound = staticmethod(bound)
    unpack = staticmethod(unpack)
    spread = staticmethod(spread)
    text = staticmethod(text)
    shown = staticmethod(shown)
    percent = staticmethod(percent)
    formatted = staticmethod(formatted)
    dict_of = staticmethod(dict_of)
    entries = staticmethod(entries)
    set_of = staticmethod(set_of)
    used = staticmethod(addend)
    getitem = staticmethod(getitem)
    setitem = staticmethod(setitem)
    delitem = staticmethod(delitem)
    delattr_ = staticmethod(delattr_)
    generate = staticmethod(generate)
    pushing = staticmethod(pushing)
    delegate = staticmethod(delegate)
    pulled = staticmethod(pulled)
    pulled_truth = staticmethod(pulled_truth)


OPERATORS: Staging = _Operators()
