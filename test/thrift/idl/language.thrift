# Every part of the language, and names that JavaScript or TypeScript would take for their own.
include "common/shapes.thrift"
cpp_include "<unordered_map>"
namespace * language
namespace py language (note = "ignored")

typedef i64 (js.type = "Long") UserId;
typedef map cpp_type "std::unordered_map" <string, list<UserId>> Index,

/** How loud. */
enum Level { LOW, /** The usual. */ MID = 0x10; HIGH (label = 'high'), BELOW = -2 }

const i64 BIG = -9223372036854775808
const double RATE = 1.5e3
const bool ON = true
const string MOTTO = 'it\'s "so"\n'
const binary MAGIC = "café"
const Level USUAL = Level.MID
const list<Level> LEVELS = [USUAL, 0; Level.BELOW]
const map<i64, set<string>> GROUPS = { 9007199254740993: ["a"], 2: [] }
const map<list<i32>, double> WEIGHTS = { [1, 2]: 3 }
const shapes.Point CORNER = { "x": shapes.SIDE }
const Choice PICK = { "text": "one" }
const i32 delete = 1

/**
 * Someone who can log in.
 *
 * Never removed.
 */
struct User {
  /** Unique. */
  1: required UserId id
  2: string name = "nobody" xsd_optional
  3: optional list<string> roles = ["guest"],
  4: optional User & manager (cpp.ref = "");
  5: optional Level level
  6: optional binary avatar
  7: optional uuid token
} (final)

/* The forms of map. */
struct Maps {
  1: map<string, i32> byText
  2: map<i64, i64> byId
  3: map<Level, bool> byLevel
  4: map<bool, i8> byFlag
  5: map<uuid, i16> byToken
  6: map<binary, i32> byBytes
  7: map<double, i32> byReal
  8: map<shapes.Point, set<string>> byPoint
  9: Index index
}

union Choice {
  1: string text
  2: i64 number
  3: list<Choice> several
}

struct Awkward {
  1: string __proto__
  2: string constructor
  3: i32 toString
  4: bool then
  5: string list
  6: i32 new
}

struct Numbered {
  i32 first
  -5: i32 fifth
  i32 sixth
  3: i32 third
}

struct Promise {}
struct UserInput { 1: User user }
enum class { default }

exception Denied {
  1: string message
  2: optional string name
  3: i32 code = 403
}

exception Error { 1: i32 code }

service Mirror extends shapes.Plane {
  /** Gives the user back. */
  User user(1: required User user) throws (1: Denied denied, 2: Error error)
  Maps maps(1: Maps maps)
  Choice choice(1: Choice choice)
  Awkward awkward(1: Awkward function)
  Numbered numbered(1: Numbered numbered)
  Promise empty(1: Promise empty)
  Denied denial(1: Denied denied)
  i32 page(1: i32 size = 20, 2: optional string after) (idempotent)
  void forget(1: UserId id)
  oneway void poke()
  i32 then(1: i32 value)
  i32 constructor(1: i32 value)
  i32 __proto__(1: i32 value)
  i32 new(1: i32 value)
}
