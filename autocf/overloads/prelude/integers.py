"""The functions of `math` and methods of `int` that loop."""

from __future__ import annotations

from autocf.overloads.prelude.reductions import prod

CONVERTED_AS_USER_CODE = True


def factorial(number: int) -> int:
    if number < 0:
        raise ValueError("factorial() not defined for negative values")
    return prod(range(2, number + 1))


def comb(n: int, k: int) -> int:
    if n < 0 or k < 0:
        raise ValueError("n and k must be non-negative integers")
    result = int(k <= n)
    for step in range(min(k, n - k)):
        result = result * (n - step) // (step + 1)
    return result


def perm(n: int, k: int) -> int:
    if n < 0 or k < 0:
        raise ValueError("n and k must be non-negative integers")
    return prod(range(n - k + 1, n + 1)) if k <= n else 0


def lcm(a: int, b: int) -> int:
    return abs(a // gcd(a, b) * b) if a != 0 and b != 0 else 0


def power_modulo(base: int, exponent: int, modulus: int) -> int:
    if modulus == 0:
        raise ValueError("pow() 3rd argument cannot be 0")
    if exponent < 0:
        raise NotImplementedError("pow() with a modulus and a negative exponent that depends on a tensor")
    result, base = 1 % modulus, base % modulus
    while exponent > 0:
        if exponent % 2 == 1:
            result = result * base % modulus
        base, exponent = base * base % modulus, exponent // 2
    return result


def bit_length(number: int) -> int:
    length = 0
    while abs(number) >> length:
        length += 1
    return length


def bit_count(number: int) -> int:
    return sum(abs(number) >> place & 1 for place in range(bit_length(number)))


def gcd(a: int, b: int) -> int:
    while b != 0:
        a, b = b, a % b
    return abs(a)
