// Part of Lab with no `extends`, which the 0.22 compiler cannot write as an ES module.

exception Refusal {
  1: i32 code
}

service Plain {
  i32 add(1: i32 a, 2: i32 b)
  void refuse(1: i32 code) throws (1: Refusal refusal)
  oneway void note(1: string key)
  i32 count(1: string key)
  /** Lab has neither of these. */
  i32 send_mail()
  oneway void shout()
}
