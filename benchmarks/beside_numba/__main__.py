import sys

from benchmarks.beside_numba import report

if __name__ == "__main__":
    print(report(sys.argv[1:]))
