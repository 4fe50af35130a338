const i32 SIDE = 4

enum Kind { ROUND = 1 }

struct Point {
  1: required i32 x
  2: required i32 y = 9
}

exception OffTheMap { 1: Point at }

service Plane {
  Point point(1: Point point) throws (1: OffTheMap off)
}
