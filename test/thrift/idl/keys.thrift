// What a compiler's module would change in silence.

struct Point { 1: i32 x }

service Keys {
  map<binary, i32> byBytes(1: map<binary, i32> entries)
  map<string, string> byText(1: map<string, string> entries)
  map<i64, i64> byId(1: map<i64, i64> entries)
  map<bool, double> byFlag(1: map<bool, double> entries)
  map<double, bool> byReal(1: map<double, bool> entries)
  map<Point, i32> byPoint(1: map<Point, i32> entries)
  list<i32> numbers(1: list<i32> numbers)
  void forget(1: Point point)
  void defaults(3: list<string> tags = ["a"], 2: string text, 1: list<string> more)
}
