// The service that the tests and the benchmark call.

enum Color { RED = 1, GREEN = 2 }

struct Item {
  1: i32 id
  2: string name
  3: double score
  4: i64 stamp
  5: bool active
  6: list<string> tags
}

struct Tree {
  1: i32 value
  2: list<Tree> children
}

struct Everything {
  1: optional bool flag
  2: optional i8 tiny
  3: optional i16 small
  4: optional i32 medium
  5: optional i64 large
  6: optional double real
  7: optional string text
  8: optional binary bytes
  9: optional Color color
  10: optional list<bool> flags
  11: optional set<i64> stamps
  12: optional map<string, Item> items
  40: optional map<i32, list<double>> series
  300: optional Tree tree
}

exception Refusal {
  1: i32 code
}

service Base {
  /** The name that the server was started with. */
  string whoami()
}

service Lab extends Base {
  i32 add(1: i32 a, 2: i32 b)
  string echo(1: string text)
  Everything mirror(1: Everything value)
  /** Answers `ms` after that many milliseconds. */
  i32 sleep(1: i32 ms)
  /** Throws Refusal, or for code 0 something undeclared. */
  void refuse(1: i32 code) throws (1: Refusal refusal)
  /** Adds one to a counter, and gives its new value. */
  i32 bump(1: string key)
  oneway void note(1: string key)
  i32 count(1: string key)
  list<Item> getItems(1: i32 count)
  i32 putItems(1: list<Item> items)
  binary getBlob(1: i32 size)
  i32 putBlob(1: binary blob)
}
