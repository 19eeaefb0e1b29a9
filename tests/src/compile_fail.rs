//! What must not compile. Each case has a twin that does, so it fails for its one wrong line.

macro_rules! cases {
    ($($name:ident: $wrong:literal, but $right:literal;)*) => {$(
        #[doc = cases!(@program "compile_fail", $wrong)]
        #[doc = cases!(@program "no_run", $right)]
        pub mod $name {}
    )*};
    (@program $mode:literal, $line:literal) => {
        concat!(
            "```", $mode, "\n",
            "use cusafe::{*, cuda::*};\n",
            "let device = Device::best()?;\n",
            "let mut buffer = Buffer::<f32>::zeros(&device, 4)?;\n",
            "let mut matrix = Matrix::<f32>::zeros(&device, (2, 2))?;\n",
            "let mut pinned = PinnedBuffer::<f32>::zeros(device.stream()?.context(), 4)?;\n",
            "let mut generator = Generator::new(&device, 1)?;\n",
            $line, "\nOk::<(), Error>(())\n```\n"
        )
    };
}

cases! {
    writing_through_a_shared_borrow: "generator.fill_uniform(&buffer)?;", but "generator.fill_uniform(&mut buffer)?;";
    writing_through_a_shared_view: "matrix.view(..)?.scale(2.0)?;", but "matrix.view_mut(..)?.scale(2.0)?;";
    writing_through_a_reshaped_view: "buffer.view(..)?.as_matrix_mut((2, 2))?;", but "buffer.view_mut(..)?.as_matrix_mut((2, 2))?;";
    an_output_that_is_an_input: "matrix.gemm(1.0, &matrix, &matrix, 0.0)?;", but "matrix.matmul(&matrix)?;";
    two_writable_views: "let a = buffer.view_mut(..)?; let b = buffer.view_mut(..)?; drop(a);", but "let a = buffer.view(..)?; let b = buffer.view(..)?; drop(a);";
    reading_beside_a_reshaped_view: "let a = matrix.as_buffer_mut(); matrix.inverse()?; drop(a);", but "let a = matrix.as_buffer(); matrix.inverse()?; drop(a);";
    a_view_that_outlives_its_buffer: "let view = buffer.view(..)?; drop(buffer); view.to_vec()?;", but "let view = buffer.view(..)?; view.to_vec()?; drop(buffer);";
    swapping_a_view_out: "std::mem::swap(&mut *matrix.view_mut(..)?, &mut Matrix::zeros(&device, (1, 1))?);", but "std::mem::swap(&mut matrix, &mut Matrix::zeros(&device, (1, 1))?);";
    touching_pinned_memory_in_flight: "let transfer = buffer.upload_async(pinned)?; pinned[0] = 1.0;", but "pinned = buffer.upload_async(pinned)?.wait()?; pinned[0] = 1.0;";
    elements_that_are_not_plain_data: "Buffer::<String>::zeros(&device, 1)?;", but "Buffer::<[u8; 3]>::zeros(&device, 1)?;";
    elements_with_invalid_values: "Buffer::<bool>::zeros(&device, 1)?;", but "Buffer::<u8>::zeros(&device, 1)?;";
    matrices_of_integers: "Matrix::<i32>::zeros(&device, (1, 1))?;", but "Matrix::<f64>::zeros(&device, (1, 1))?;";
    the_items_of_a_sealed_trait: "fn f<T: Element>(x: T) { x.widen(); }", but "fn f<T: Element>(x: T) { x.to_string(); }";
    a_scope_that_escapes: "device.stream()?.with_raw((), |scope, []| Ok(scope))?;", but "device.stream()?.with_raw((), |scope, []| Ok(scope.stream()))?;";
    an_expression_on_another_thread: "matrix.map(|e| std::thread::spawn(move || e.rows()).join().map_or(e, |_| e))?;", but "matrix.map(|e| std::thread::spawn(move || 2).join().map_or(e, |_| e))?;";
    a_target_that_is_another_input: "fuse_into(&mut matrix, &matrix, |old, _| old)?;", but "fuse_into(&mut matrix, (), |old, _| old)?;";
    a_safe_launch: "|kernel: Function, stream| kernel.launch(stream, LaunchShape::for_elements(1), ());", but "|kernel: Function, stream| unsafe { kernel.launch(stream, LaunchShape::for_elements(1), ()) };";
    a_loan_that_escapes: "|stream| buffer.lend_to_cudarc(stream, |view| view);", but "|stream| buffer.lend_to_cudarc(stream, |view| view.len());";
}
