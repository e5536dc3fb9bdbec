// Loops, branches and globals.

func.func @loop_over_rows() {
  %x = flow.tensor.dynamic_constant dense<[1, 2, 3, 4, 5]> : tensor<5xi32> -> tensor<?xi32>
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %n = tensor.dim %x, %c0 : tensor<?xi32>
  %y = scf.for %i = %c0 to %n step %c2 iter_args(%all = %x) -> tensor<?xi32> {
    %size = affine.min affine_map<(i, n) -> (2, n - i)>(%i, %n)
    %part = tensor.extract_slice %all[%i] [%size] [1] : tensor<?xi32> to tensor<?xi32>
    %squared = arith.muli %part, %part : tensor<?xi32>
    %next = tensor.insert_slice %squared into %all[%i] [%size] [1] : tensor<?xi32> into tensor<?xi32>
    scf.yield %next : tensor<?xi32>
  }
  %fixed = tensor.cast %y : tensor<?xi32> to tensor<5xi32>
  check.expect_eq_const %fixed, dense<[1, 4, 9, 16, 25]> : tensor<5xi32>

  %zero = arith.constant 0 : i32
  %sum = scf.for %i = %c0 to %n step %c2 iter_args(%total = %zero) -> i32 {
    %element = tensor.extract %y[%i] : tensor<?xi32>
    %more = arith.addi %total, %element : i32
    scf.yield %more : i32
  }
  %wanted = arith.constant 35 : i32
  check.expect_eq(%sum, %wanted) : i32
  return
}

func.func @loop_until_large() {
  %x = arith.constant dense<[1, 3]> : tensor<2xi32>
  %c0 = arith.constant 0 : index
  %limit = arith.constant 10 : i32
  %y = scf.while (%now = %x) : (tensor<2xi32>) -> tensor<2xi32> {
    %doubled = arith.addi %now, %now : tensor<2xi32>
    %first = tensor.extract %doubled[%c0] : tensor<2xi32>
    %small = arith.cmpi slt, %first, %limit : i32
    scf.condition(%small) %doubled : tensor<2xi32>
  } do {
  ^bb0(%now: tensor<2xi32>):
    scf.yield %now : tensor<2xi32>
  }
  check.expect_eq_const %y, dense<[16, 48]> : tensor<2xi32>
  return
}

// The steps that the Collatz sequence takes to reach 1.
func.func private @collatz(%start: i64) -> i32 {
  %none = arith.constant 0 : i32
  %step = arith.constant 1 : i32
  %one = arith.constant 1 : i64
  %three = arith.constant 3 : i64
  cf.br ^test(%start, %none : i64, i32)
^test(%n: i64, %steps: i32):
  %done = arith.cmpi eq, %n, %one : i64
  cf.cond_br %done, ^exit, ^choose
^choose:
  %more = arith.addi %steps, %step : i32
  %odd = arith.trunci %n : i64 to i1
  cf.cond_br %odd, ^grow, ^halve
^grow:
  %tripled = arith.muli %n, %three : i64
  %grown = arith.addi %tripled, %one : i64
  cf.br ^test(%grown, %more : i64, i32)
^halve:
  %half = arith.shrui %n, %one : i64
  cf.br ^test(%half, %more : i64, i32)
^exit:
  return %steps : i32
}

func.func @branches_between_blocks() {
  %start = arith.constant 837799 : i64
  %steps = call @collatz(%start) : (i64) -> i32
  %wanted = arith.constant 524 : i32
  check.expect_eq(%steps, %wanted) : i32
  return
}

func.func private @pick(%which: i32, %x: tensor<2xf32>) -> tensor<2xf32> {
  cf.switch %which : i32, [default: ^end(%x : tensor<2xf32>), 2: ^negate, 5: ^square]
^negate:
  %negated = arith.negf %x : tensor<2xf32>
  cf.br ^end(%negated : tensor<2xf32>)
^square:
  %squared = scf.execute_region -> tensor<2xf32> {
    %product = arith.mulf %x, %x : tensor<2xf32>
    scf.yield %product : tensor<2xf32>
  }
  cf.br ^end(%squared : tensor<2xf32>)
^end(%y: tensor<2xf32>):
  return %y : tensor<2xf32>
}

func.func @switches() {
  %x = arith.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %real = arith.constant 5.0 : f32
  %five = arith.fptosi %real : f32 to i32
  %two = arith.constant 2 : i32
  %other = arith.constant 3 : i32
  %a = call @pick(%five, %x) : (i32, tensor<2xf32>) -> tensor<2xf32>
  %b = call @pick(%two, %a) : (i32, tensor<2xf32>) -> tensor<2xf32>
  %c = call @pick(%other, %b) : (i32, tensor<2xf32>) -> tensor<2xf32>
  check.expect_eq_const %c, dense<[-4.0, -9.0]> : tensor<2xf32>
  return
}

// -----

util.global private @base = dense<[1, 2]> : tensor<2xi32>
util.global private @doubled {inlining_policy = #util.inline.never} : tensor<2xi32>
util.global private mutable @count = 5 : i32

util.initializer {
  %base = util.global.load immutable @base : tensor<2xi32>
  %sum = arith.addi %base, %base : tensor<2xi32>
  util.global.store %sum, @doubled : tensor<2xi32>
  util.return
}

util.func private @bump() {
  %old = util.global.load @count : i32
  %new = arith.addi %old, %old : i32
  util.global.store %new, @count : i32
  util.return
}

util.func public @globals() {
  %doubled = util.global.load @doubled : tensor<2xi32>
  check.expect_eq_const %doubled, dense<[2, 4]> : tensor<2xi32>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  scf.for %i = %c0 to %c3 step %c1 {
    %skips = arith.cmpi ne, %i, %c1 : index
    scf.if %skips {
      util.call @bump() : () -> ()
    }
  }
  %count = util.global.load @count : i32
  %wanted = arith.constant 20 : i32
  check.expect_eq(%count, %wanted) : i32
  util.return
}
