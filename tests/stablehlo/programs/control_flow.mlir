// Calls, branches and loops.

func.func private @double(%x: tensor<i32>) -> tensor<i32> {
  %y = stablehlo.add %x, %x : tensor<i32>
  return %y : tensor<i32>
}

func.func private @pick(%index: tensor<i32>) -> tensor<i32> {
  %y = "stablehlo.case"(%index) ({
    %c = stablehlo.constant dense<10> : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }, {
    %c = stablehlo.composite "my.double" %index {decomposition = @double} : (tensor<i32>) -> tensor<i32>
    stablehlo.return %c : tensor<i32>
  }, {
    stablehlo.return %index : tensor<i32>
  }) : (tensor<i32>) -> tensor<i32>
  return %y : tensor<i32>
}

func.func @an_index_out_of_range_takes_the_last_case() {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %a = call @pick(%one) : (tensor<i32>) -> tensor<i32>
  check.expect_eq_const %a, dense<2> : tensor<i32>
  %negative = stablehlo.constant dense<-4> : tensor<i32>
  %b = call @pick(%negative) : (tensor<i32>) -> tensor<i32>
  check.expect_eq_const %b, dense<-4> : tensor<i32>
  return
}

func.func @collatz_steps() {
  %start = stablehlo.constant dense<27> : tensor<i32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %end:2 = stablehlo.while(%n = %start, %steps = %zero) : tensor<i32>, tensor<i32>
  cond {
    %more = stablehlo.compare NE, %n, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %bit = stablehlo.and %n, %one : tensor<i32>
    %odd = stablehlo.convert %bit : (tensor<i32>) -> tensor<i1>
    %next = "stablehlo.if"(%odd) ({
      %twice = func.call @double(%n) : (tensor<i32>) -> tensor<i32>
      %thrice = stablehlo.add %twice, %n : tensor<i32>
      %up = stablehlo.add %thrice, %one : tensor<i32>
      stablehlo.return %up : tensor<i32>
    }, {
      %half = stablehlo.shift_right_logical %n, %one : tensor<i32>
      stablehlo.return %half : tensor<i32>
    }) : (tensor<i1>) -> tensor<i32>
    %count = stablehlo.add %steps, %one : tensor<i32>
    stablehlo.return %next, %count : tensor<i32>, tensor<i32>
  }
  check.expect_eq_const %end#1, dense<111> : tensor<i32>
  return
}

func.func @counted_loop_swaps_its_values() {
  %two = stablehlo.constant dense<2> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<1xi32>
  %blank = stablehlo.constant dense<0> : tensor<9xi32>
  %end:4 = stablehlo.while(%i = %two, %a = %one, %b = %one, %all = %blank) : tensor<i32>, tensor<1xi32>, tensor<1xi32>, tensor<9xi32>
  cond {
    %limit = stablehlo.constant dense<9> : tensor<i32>
    %more = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %step = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %i, %step : tensor<i32>
    %sum = stablehlo.add %a, %b : tensor<1xi32>
    %filled = stablehlo.dynamic_update_slice %all, %sum, %i : (tensor<9xi32>, tensor<1xi32>, tensor<i32>) -> tensor<9xi32>
    stablehlo.return %next, %b, %sum, %filled : tensor<i32>, tensor<1xi32>, tensor<1xi32>, tensor<9xi32>
  }
  check.expect_eq_const %end#0, dense<9> : tensor<i32>
  check.expect_eq_const %end#3, dense<[0, 0, 2, 3, 5, 8, 13, 21, 34]> : tensor<9xi32>
  return
}
