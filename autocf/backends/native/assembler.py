"""Writes LLVM IR as text. Python's operators on a `Scalar` add instructions, and fold what is already known.

There are no phi nodes: what changes lives in a `Variable`, which LLVM turns into registers.
"""

from __future__ import annotations

import contextlib
import itertools
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias


class Type(NamedTuple):
    """`kind` is NumPy's letter (b, i, u, f), or p for a pointer. `size` is in bytes, in memory."""

    name: str
    kind: str
    size: int


BOOL, I8, I32, I64 = Type("i1", "b", 1), Type("i8", "i", 1), Type("i32", "i", 4), Type("i64", "i", 8)
U32, U64 = Type("i32", "u", 4), Type("i64", "u", 8)
F32, F64 = Type("float", "f", 4), Type("double", "f", 8)
POINTER, VOID = Type("ptr", "p", 8), Type("void", "v", 0)


class Field(NamedTuple):
    """One word of a record."""

    word: int
    type: Type = I64


# Tells LLVM that the fields of records never overlap the elements of tensors, and which way a branch usually goes.
_METADATA = """
!0 = !{!"autocf"}
!1 = !{!"field", !0}
!2 = !{!"element", !0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!"branch_weights", i32 2000, i32 1}
!6 = !{!"branch_weights", i32 1, i32 2000}
"""
_FIELD, _ELEMENT = ", !tbaa !3", ", !tbaa !4"
_WEIGHTS = {None: "", True: ", !prof !5", False: ", !prof !6"}


class Scalar:
    """A value in a register. `known` is its value, if it is a constant."""

    __slots__ = "code", "known", "text", "type"

    def __init__(self, code: Code, type: Type, text: str, known: float | None = None) -> None:
        self.code, self.type, self.text, self.known = code, type, text, known

    def __str__(self) -> str:
        return f"{self.type.name} {self.text}"

    def __bool__(self) -> bool:
        raise TypeError("only the run knows this value")

    def like(self, other: Operand) -> Scalar:
        return other if isinstance(other, Scalar) else self.code.constant(other, self.type)

    def apply(self, instruction: str, other: Operand) -> Scalar:
        return self.code.emit(self.type, f"{instruction} {self}, {self.like(other).text}")

    def _arithmetic(self, name: str, other: Operand, neutral: int) -> Scalar:
        if self.type.kind == "f":
            return self.apply(f"f{name}", other)
        return self if isinstance(other, int) and other == neutral else self.apply(name, other)

    def __add__(self, other: Operand) -> Scalar:
        return self._arithmetic("add", other, 0)

    def __sub__(self, other: Operand) -> Scalar:
        return self._arithmetic("sub", other, 0)

    def __mul__(self, other: Operand) -> Scalar:
        return self._arithmetic("mul", other, 1)

    def __rsub__(self, other: float) -> Scalar:
        return self.like(other) - self

    def __truediv__(self, other: Operand) -> Scalar:
        """On integers it rounds toward zero, and the caller rules out a divisor of zero."""
        return self.apply({"f": "fdiv", "i": "sdiv", "u": "udiv"}[self.type.kind], other)

    def __rtruediv__(self, other: float) -> Scalar:
        return self.like(other) / self

    def __mod__(self, other: Operand) -> Scalar:
        """With the sign of the dividend, as in C."""
        return self.apply({"f": "frem", "i": "srem", "u": "urem"}[self.type.kind], other)

    def __neg__(self) -> Scalar:
        return self.code.emit(self.type, f"fneg {self}") if self.type.kind == "f" else 0 - self

    def __and__(self, other: Operand) -> Scalar:
        return self if other is True else self.apply("and", other)

    def __or__(self, other: Operand) -> Scalar:
        return self if other is False else self.apply("or", other)

    def __xor__(self, other: Operand) -> Scalar:
        return self.apply("xor", other)

    def __invert__(self) -> Scalar:
        return self ^ -1

    def __lshift__(self, other: Operand) -> Scalar:
        return self.apply("shl", other)

    def __rshift__(self, other: Operand) -> Scalar:
        return self.apply("ashr" if self.type.kind == "i" else "lshr", other)

    __radd__, __rmul__, __rand__, __ror__ = __add__, __mul__, __and__, __or__

    def compare(self, relation: str, other: Operand) -> Scalar:
        """`relation` is eq, ne, lt, le, gt or ge. Only ne holds of a NaN."""
        if self.type.kind == "f":
            instruction = "fcmp une" if relation == "ne" else f"fcmp o{relation}"
        else:
            instruction = f"icmp {'' if relation in ('eq', 'ne') else 's' if self.type.kind == 'i' else 'u'}{relation}"
        return self.code.emit(BOOL, f"{instruction} {self}, {self.like(other).text}")

    def __lt__(self, other: Operand) -> Scalar:
        return self.compare("lt", other)

    def __le__(self, other: Operand) -> Scalar:
        return self.compare("le", other)

    def __gt__(self, other: Operand) -> Scalar:
        return self.compare("gt", other)

    def __ge__(self, other: Operand) -> Scalar:
        return self.compare("ge", other)

    def is_zero(self) -> Scalar:
        return self.compare("eq", 0)

    def is_set(self) -> Scalar:
        return self.compare("ne", 0)

    def is_nan(self) -> Scalar:
        return self.compare("ne", self)

    def select(self, then: Operand, otherwise: Operand) -> Scalar:
        model = next((x for x in (then, otherwise) if isinstance(x, Scalar)), self.code.constant(0))
        return self.code.emit(model.type, f"select {self}, {model.like(then)}, {model.like(otherwise)}")

    def to(self, target: Type) -> Scalar:
        """Converts as C does. A float must fit the integer type."""
        source = self.type
        if source.name == target.name:
            return Scalar(self.code, target, self.text)
        if target.kind == "b":
            return self.is_set()
        sign = "s" if (target if source.kind == "f" else source).kind == "i" else "u"
        if "p" in (source.kind, target.kind):
            instruction = "ptrtoint" if source.kind == "p" else "inttoptr"
        elif source.kind == target.kind == "f":
            instruction = "fpext" if target.size > source.size else "fptrunc"
        elif "f" in (source.kind, target.kind):
            instruction = f"fpto{sign}i" if source.kind == "f" else f"{sign}itofp"
        else:
            instruction = "trunc" if target.size < source.size else "sext" if sign == "s" else "zext"
        return self.code.emit(target, f"{instruction} {self} to {target.name}")

    def bits_as(self, target: Type) -> Scalar:
        return self.code.emit(target, f"bitcast {self} to {target.name}")

    def intrinsic(self, name: str, *others: Operand) -> Scalar:
        suffix = f"f{8 * self.type.size}" if self.type.kind == "f" else self.type.name
        return self.code.call(f"llvm.{name}.{suffix}", self.type, self, *map(self.like, others))

    def advanced(self, count: Index, type: Type = I8) -> Scalar:
        """For a pointer: the address of an element."""
        if isinstance(count, int) and count == 0:
            return self
        return self.code.emit(POINTER, f"getelementptr {_stored(type).name}, {self}, {self.code.scalar(count)}")

    def load(self, type: Type, position: Index = 0) -> Scalar:
        address, stored = self.advanced(position, type), _stored(type)
        return self.code.emit(stored, f"load {stored.name}, {address}, align {type.size}{_ELEMENT}").to(type)

    def store(self, value: Scalar, position: Index = 0) -> None:
        address, stored = self.advanced(position, value.type), value.to(_stored(value.type))
        self.code.write(f"store {stored}, {address}, align {value.type.size}{_ELEMENT}")

    def atomic_add(self, field: Field, change: int) -> Scalar:
        """Gives the field's value before."""
        return self.code.emit(I64, f"atomicrmw add {self.advanced(8 * field.word)}, i64 {change} seq_cst")

    def __getitem__(self, field: Field) -> Scalar:
        return self.code.emit(field.type, f"load {field.type.name}, {self.advanced(8 * field.word)}{_FIELD}")

    def __setitem__(self, field: Field, value: Operand) -> None:
        self.code.write(f"store {self.code.scalar(value, field.type)}, {self.advanced(8 * field.word)}{_FIELD}")


Operand: TypeAlias = Scalar | float
# A size or position, and a truth value. Each is a Python value if it is known now.
Index: TypeAlias = Scalar | int
Condition: TypeAlias = Scalar | bool
_Lines: TypeAlias = "list[str | _Lines]"


def _stored(type: Type) -> Type:
    return I8 if type is BOOL else type


class Variable:
    def __init__(self, code: Code, type: Type) -> None:
        self._code, self._type, self._address = code, type, code.stack(type.name)

    def get(self) -> Scalar:
        return self._code.emit(self._type, f"load {self._type.name}, {self._address}")

    def set(self, value: Operand) -> None:
        self._code.write(f"store {self._code.scalar(value, self._type)}, {self._address}")


class Module:
    def __init__(self) -> None:
        self.functions: dict[str, Code] = {}
        self.declarations: dict[str, str] = {}
        self.globals: list[str] = []

    def function(self, name: str, result: Type, *parameters: Type) -> Code:
        self.functions[name] = Code(self, name, result, parameters)
        return self.functions[name]

    def __str__(self) -> str:
        declared = (text for name, text in self.declarations.items() if name not in self.functions)
        return "\n".join([*self.globals, *declared, *map(str, self.functions.values()), _METADATA])


class Code:
    """The body of one function, so far."""

    def __init__(self, module: Module, name: str, result: Type, parameters: Sequence[Type]) -> None:
        self.module, self.name, self.result = module, name, result
        self._numbers = itertools.count()
        self.parameters = [Scalar(self, type, f"%v{next(self._numbers)}") for type in parameters]
        self._stack: _Lines = []
        self._lines: _Lines = [self._stack]
        self._all = self._lines

    def __str__(self) -> str:
        # TensorFlow's kernels flush subnormal numbers to zero, so constants must be folded in the same way.
        head = f"define {self.result.name} @{self.name}({', '.join(map(str, self.parameters))})"
        head += ' nounwind "denormal-fp-math"="preserve-sign,preserve-sign" {'
        return "\n".join([head, *_flattened(self._all), "ret void" if self.result is VOID else "unreachable", "}"])

    def write(self, line: str) -> None:
        self._lines.append(line)

    def emit(self, type: Type, instruction: str) -> Scalar:
        name = f"%v{next(self._numbers)}"
        self._lines.append(f"{name} = {instruction}")
        return Scalar(self, type, name)

    def bookmark(self) -> _Lines:
        """A place to which `at` can add code later."""
        lines: _Lines = []
        self._lines.append(lines)
        return lines

    @contextlib.contextmanager
    def at(self, bookmark: _Lines) -> Iterator[None]:
        present, self._lines = self._lines, bookmark
        yield
        self._lines = present

    def constant(self, number: float, type: Type = I64) -> Scalar:
        if type.kind == "f":
            exact = struct.unpack("f", struct.pack("f", number))[0] if type.size == 4 else number
            text = f"0x{struct.pack('>d', exact).hex().upper()}"
        else:
            text = "null" if type is POINTER else str(bool(number)).lower() if type is BOOL else str(int(number))
        return Scalar(self, type, text, number)

    def scalar(self, value: Operand, type: Type = I64) -> Scalar:
        return value if isinstance(value, Scalar) else self.constant(value, type)

    def data(self, content: bytes) -> Scalar:
        """The address of constant bytes."""
        name, text = f"@data{len(self.module.globals)}", "".join(f"\\{byte:02X}" for byte in content)
        self.module.globals.append(f'{name} = private constant [{len(content)} x i8] c"{text}", align 16')
        return Scalar(self, POINTER, name)

    def stack(self, type: str) -> Scalar:
        with self.at(self._stack):
            return self.emit(POINTER, f"alloca {type}")

    def array(self, type: Type, count: int) -> Scalar:
        return self.stack(f"[{count} x {_stored(type).name}]")

    def variable(self, first: Operand, type: Type = I64) -> Variable:
        first = self.scalar(first, type)
        variable = Variable(self, first.type)
        variable.set(first)
        return variable

    def call(self, name: str, result: Type, *arguments: Operand, marks: str = "{}") -> Scalar:
        """Python's integers are passed as i64. `marks` puts LLVM's attributes round the declaration."""
        given = [self.scalar(argument) for argument in arguments]
        if name not in self.module.declarations:
            signature = f"{result.name} @{name}({', '.join(x.type.name for x in given)})"
            self.module.declarations[name] = f"declare {marks.format(signature)} nounwind"
        instruction = f"call {result.name} @{name}({', '.join(map(str, given))})"
        if result is not VOID:
            return self.emit(result, instruction)
        self.write(instruction)
        return Scalar(self, VOID, "")

    def call_pointer(self, function: Scalar, *arguments: Scalar) -> None:
        self.write(f"call void {function.text}({', '.join(map(str, arguments))})")

    def copy(self, target: Scalar, source: Scalar, size: Index) -> None:
        self.call("llvm.memcpy.p0.p0.i64", VOID, target, source, size, self.constant(False, BOOL))

    def clear(self, target: Scalar, size: Index) -> None:
        self.call("llvm.memset.p0.i64", VOID, target, self.constant(0, I8), size, self.constant(False, BOOL))

    def label(self) -> str:
        return f"b{next(self._numbers)}"

    def place(self, label: str) -> None:
        """Starts a block, into which the code before it falls."""
        self.write(f"br label %{label}\n{label}:")

    def leave(self, terminator: str) -> None:
        """Ends the block. What follows is dead code until the next `place`."""
        self.write(f"{terminator}\n{self.label()}:")

    def jump(self, label: str) -> None:
        self.leave(f"br label %{label}")

    def give(self, result: Operand | None = None) -> None:
        self.leave("ret void" if result is None else f"ret {self.scalar(result, self.result)}")

    def jump_unless(self, holds: Condition, label: str, usually: bool | None = None) -> None:
        rest = self.label()
        self.write(f"br {self.scalar(holds, BOOL)}, label %{rest}, label %{label}{_WEIGHTS[usually]}\n{rest}:")

    @contextlib.contextmanager
    def when(self, holds: Condition, usually: bool | None = None) -> Iterator[None]:
        self.jump_unless(holds, end := self.label(), usually)
        yield
        self.place(end)

    def both(self, holds: Condition, usually: bool | None = None) -> Iterator[bool]:
        """Yields True for the code that runs if it holds, then False for the code that runs if not."""
        if isinstance(holds, bool):
            yield holds
            return
        self.jump_unless(holds, otherwise := self.label(), usually)
        yield True
        self.jump(end := self.label())
        self.place(otherwise)
        yield False
        self.place(end)

    @contextlib.contextmanager
    def loop(self) -> Iterator[str]:
        """Repeats the code until it jumps to the label that is given."""
        self.place(start := self.label())
        yield (end := self.label())
        self.jump(start)
        self.place(end)

    def range(self, start: Index, stop: Index, step: int = 1) -> Iterator[Scalar]:
        """Yields once, for the body of a counted loop."""
        counter = self.variable(start)
        with self.loop() as end:
            self.jump_unless((position := counter.get()) < stop, end)
            yield position
            counter.set(position.apply("add nsw", step))


def _flattened(lines: _Lines) -> Iterator[str]:
    for line in lines:
        if isinstance(line, str):
            yield line
        else:
            yield from _flattened(line)
