//! Seeded random expressions, each with its value from a plain evaluation on the host.

use crate::host::{Host, Number, adjoint, product};
use crate::samples::Samples;
use cusafe::{
    Axis, Complex64, Device, Expr, Layout, Matrix, Norm, Result, Triangle, repeat, repeat_while, scan,
    scan_back,
};
use faer::linalg::solvers::Solve;

type Shape = (usize, usize, usize);

/// The batch of a formula, and the extents that its matrices choose from.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub batch: usize,
    pub extents: &'static [usize],
}

/// Between them, these reach every plan. No batch fills its last warp.
pub const TINY: Sizes = Sizes { batch: 77, extents: &[1, 2, 3, 4, 6] };
pub const NARROW: Sizes = Sizes { batch: 37, extents: &[1, 2, 3, 3, 45, 45] };
pub const MEDIUM: Sizes = Sizes { batch: 11, extents: &[1, 5, 12, 20] };
pub const LARGE: Sizes = Sizes { batch: 2, extents: &[1, 3, 130, 201] };

/// Matrices on the host.
#[derive(Clone)]
struct Batch(Vec<Host>);

impl Batch {
    fn from_fn((batch, rows, cols): Shape, element: impl Fn(usize, usize, usize) -> Complex64) -> Self {
        Self(
            (0..batch)
                .map(|matrix| Host::from_fn(rows, cols, |row, col| element(matrix, row, col)))
                .collect(),
        )
    }

    fn shape(&self) -> Shape {
        (self.0.len(), self.0[0].nrows(), self.0[0].ncols())
    }

    /// Each extent of 1 repeats.
    fn at(&self, matrix: usize, row: usize, col: usize) -> Complex64 {
        let (batch, rows, cols) = self.shape();
        self.0[matrix % batch][(row % rows, col % cols)]
    }

    fn elements(&self) -> impl Iterator<Item = Complex64> {
        self.0.iter().flat_map(crate::host::elements)
    }

    fn map(&self, function: impl Fn(Complex64) -> Complex64) -> Self {
        Self::from_fn(self.shape(), |matrix, row, col| function(self.at(matrix, row, col)))
    }

    fn zip(&self, other: &Self, function: impl Fn(Complex64, Complex64) -> Complex64) -> Self {
        let (own, others) = (self.shape(), other.shape());
        let shape = (own.0.max(others.0), own.1.max(others.1), own.2.max(others.2));
        Self::from_fn(shape, |matrix, row, col| {
            function(self.at(matrix, row, col), other.at(matrix, row, col))
        })
    }

    fn zip_matrices(&self, other: &Self, function: impl Fn(&Host, &Host) -> Host) -> Self {
        let pair = |matrix| function(&self.0[matrix % self.0.len()], &other.0[matrix % other.0.len()]);
        Self((0..self.0.len().max(other.0.len())).map(pair).collect())
    }

    fn reduce(&self, axis: Axis, fold: impl Fn(&[Complex64]) -> Complex64) -> Self {
        let (batch, rows, cols) = self.shape();
        let run =
            |len: usize, term: &dyn Fn(usize) -> Complex64| fold(&(0..len).map(term).collect::<Vec<_>>());
        match axis {
            Axis::Batch => {
                Self::from_fn((1, rows, cols), |_, row, col| run(batch, &|k| self.at(k, row, col)))
            }
            Axis::Rows => {
                Self::from_fn((batch, 1, cols), |matrix, _, col| run(rows, &|k| self.at(matrix, k, col)))
            }
            Axis::Cols => {
                Self::from_fn((batch, rows, 1), |matrix, row, _| run(cols, &|k| self.at(matrix, row, k)))
            }
            _ => Self::from_fn((1, 1, 1), |_, _, _| fold(&self.elements().collect::<Vec<_>>())),
        }
    }

    fn largest(&self) -> f64 {
        self.elements().map(|value| value.norm()).fold(0.0, f64::max)
    }
}

/// The elements along one axis, by their place.
type Line<'a> = &'a dyn Fn(usize) -> Complex64;

/// Gives one more value from the inputs and the values so far.
type Step<T> = Box<dyn Fn(&[Expr<T>], &[Expr<T>]) -> Expr<T> + Send + Sync>;

/// Each value stays near 1, and each step is well conditioned, so that one tolerance suits all formulas.
pub struct Formula<T> {
    sizes: Sizes,
    samples: Samples,
    inputs: Vec<Batch>,
    steps: Vec<Step<T>>,
    values: Vec<Batch>,
    outputs: Vec<usize>,
}

impl<T: Number> Formula<T> {
    pub fn new(sizes: Sizes, seed: usize, length: usize) -> Self {
        let (inputs, steps, values, outputs) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut formula = Self { sizes, samples: Samples::new(seed), inputs, steps, values, outputs };
        let shape = (sizes.batch, formula.extent(), formula.extent());
        let mut latest = formula.input(shape);
        for _ in 0..length {
            latest = formula.extend(latest);
            if formula.samples.below(5) == 0 {
                formula.outputs.push(latest);
            }
        }
        formula.outputs.push(latest);
        formula
    }

    pub fn upload(&self, device: &Device) -> Result<Vec<Matrix<T>>> {
        self.inputs.iter().map(|input| crate::host::upload(device, &input.0)).collect()
    }

    pub fn record(&self, inputs: &[Expr<T>]) -> Vec<Expr<T>> {
        let mut values = Vec::new();
        for step in &self.steps {
            values.push(step(inputs, &values));
        }
        self.outputs.iter().map(|&output| values[output]).collect()
    }

    /// The greatest error of any output in roundings, or infinity for a NaN or a wrong shape.
    pub fn error(&self, outputs: &[Matrix<T>]) -> Result<f64> {
        let mut greatest = 0f64;
        for (output, &index) in outputs.iter().zip(&self.outputs) {
            let right = &self.values[index];
            for (found, right) in output.to_vec(Layout::ColMajor)?.into_iter().zip(right.elements()) {
                let error = (found.wide() - right).norm() / T::EPS;
                greatest = greatest.max(if error.is_nan() { f64::INFINITY } else { error });
            }
            if output.shape() != right.shape() {
                return Ok(f64::INFINITY);
            }
        }
        Ok(greatest)
    }

    fn choose<C: Copy>(&mut self, choices: &[C]) -> C {
        choices[self.samples.below(choices.len())]
    }

    fn extent(&mut self) -> usize {
        self.choose(self.sizes.extents)
    }

    fn axis(&mut self) -> Axis {
        use Axis::{All, Batch, Cols, Rows};
        self.choose(&[Rows, Rows, Rows, Rows, Cols, Cols, Cols, Cols, Batch, All])
    }

    fn push(&mut self, value: Batch, step: impl Fn(&[Expr<T>]) -> Expr<T> + Send + Sync + 'static) -> usize {
        let scale = if value.largest() > 2.0 { value.largest().log2().ceil().exp2().recip() } else { 1.0 };
        self.steps
            .push(Box::new(move |_, values| if scale == 1.0 { step(values) } else { step(values) * scale }));
        self.values.push(value.map(|element| element * scale));
        self.values.len() - 1
    }

    fn input(&mut self, shape: Shape) -> usize {
        let (number, value) = (self.inputs.len(), Batch(self.samples.batch::<T>(shape)));
        self.inputs.push(value.clone());
        self.steps.push(Box::new(move |inputs, _| inputs[number]));
        self.values.push(value);
        self.values.len() - 1
    }

    /// An earlier value with these rows and columns, or a new input that the batch may share.
    fn operand(&mut self, rows: usize, cols: usize) -> usize {
        let fits = |&index: &usize| matches!(self.values[index].shape(), (_, r, c) if (r, c) == (rows, cols));
        let earlier: Vec<_> = (0..self.values.len()).filter(fits).collect();
        if !earlier.is_empty() && self.samples.below(3) > 0 {
            return self.choose(&earlier);
        }
        let batch = self.choose(&[1, self.sizes.batch, self.sizes.batch]);
        self.input((batch, rows, cols))
    }

    /// An operand that broadcasts against value `a`.
    fn partner(&mut self, a: usize) -> usize {
        let (_, rows, cols) = self.values[a].shape();
        let [rows, cols] =
            [rows, cols].map(|own| if own == 1 { self.extent() } else { self.choose(&[own, own, 1]) });
        self.operand(rows, cols)
    }

    fn extend(&mut self, a: usize) -> usize {
        match self.samples.below(13) {
            0 => self.unary(a),
            1 | 2 => self.binary(a),
            3 => self.choice(a),
            4 | 5 => self.view(a),
            6 => self.reduction(a),
            7 | 8 => self.product(a),
            9 => self.factoring(a),
            10 => self.recurrence(a),
            11 => self.sweep(a),
            _ => self.indexing(a),
        }
    }

    fn unary(&mut self, a: usize) -> usize {
        let x = &self.values[a];
        match self.samples.below(6) {
            0 => self.push(x.map(|x| (x * 0.5).exp()), move |v| (v[a] * 0.5).exp()),
            1 => self.push(x.map(|x| x.sin()), move |v| v[a].sin()),
            2 => self.push(x.map(|x| 1.0 / (x + 3.0)), move |v| (v[a] + 3.0).recip()),
            3 => self.push(x.map(|x| -x.conj()), move |v| -v[a].conj()),
            4 => self.push(x.map(|x| x.norm().into()), move |v| v[a].abs().cast()),
            _ => self
                .push(x.map(|x| (x + 2.5).sqrt()), move |v| (v[a].cast::<Complex64>() + 2.5).sqrt().cast()),
        }
    }

    fn binary(&mut self, a: usize) -> usize {
        let b = self.partner(a);
        let (x, y) = (&self.values[a], &self.values[b]);
        match self.samples.below(4) {
            0 => self.push(x.zip(y, |x, y| x + y), move |v| v[a] + v[b]),
            1 => self.push(x.zip(y, |x, y| x - y), move |v| v[a] - v[b]),
            2 => self.push(x.zip(y, |x, y| x * y), move |v| v[a] * v[b]),
            _ => self.push(x.zip(y, |x, y| x / (y + 3.0)), move |v| v[a] / (v[b] + 3.0)),
        }
    }

    /// Only inputs are compared, since rounding could tip a comparison of computed values.
    fn choice(&mut self, a: usize) -> usize {
        let shape = self.values[a].shape();
        let (key, axis) = (self.input(shape), self.axis());
        let (x, keys) = (&self.values[a], &self.values[key]);
        let truth = |holds: bool| Complex64::from(f64::from(holds));
        match self.samples.below(3) {
            0 => {
                let chosen = x.zip(keys, |x, key| if key.re < 0.25 { x } else { 0.5.into() });
                self.push(chosen, move |v| v[key].real().lt(0.25).select(v[a], 0.5))
            }
            1 => {
                let any = keys.reduce(axis, |run| truth(run.iter().any(|key| key.re > 0.875)));
                self.push(x.zip(&any, |x, any| x + any), move |v| {
                    v[a] + v[key].real().gt(0.875).any(axis).cast::<T>()
                })
            }
            _ => {
                let first_greatest = |run: &[Complex64]| {
                    (0..run.len()).fold(0, |best, k| if run[k].re > run[best].re { k } else { best })
                };
                let places = keys.reduce(axis, |run| (first_greatest(run) as f64).into());
                self.push(x.zip(&places, |x, place| x + place), move |v| {
                    v[a] + v[key].real().argmax(axis).cast::<T>()
                })
            }
        }
    }

    fn view(&mut self, a: usize) -> usize {
        let x = self.values[a].clone();
        let (batch, rows, cols) = x.shape();
        let zero_unless = |is_kept: bool, value: Complex64| if is_kept { value } else { Complex64::ZERO };
        match self.samples.below(7) {
            0 => self.push(Batch(x.0.iter().map(adjoint).collect()), move |v| v[a].adjoint()),
            1 => {
                let (height, width) = (self.extent().min(rows), self.extent().min(cols));
                let (top, left) =
                    (self.samples.below(rows - height + 1), self.samples.below(cols - width + 1));
                let block = Batch::from_fn((batch, height, width), |matrix, row, col| {
                    x.at(matrix, top + row, left + col)
                });
                self.push(block, move |v| v[a].block(top..top + height, left..left + width))
            }
            2 => {
                let reshaped = Batch::from_fn((batch, cols, rows), |matrix, row, col| {
                    let at = col * cols + row;
                    x.at(matrix, at % rows, at / rows)
                });
                self.push(reshaped, move |v| v[a].reshape((cols, rows)))
            }
            3 if cols == 1 => {
                let square = Batch::from_fn((batch, rows, rows), |matrix, row, col| {
                    zero_unless(row == col, x.at(matrix, row, 0))
                });
                self.push(square, move |v| Expr::from_diagonal(v[a]))
            }
            3 => self.push(
                Batch::from_fn((batch, rows.min(cols), 1), |matrix, k, _| x.at(matrix, k, k)),
                move |v| v[a].diagonal(),
            ),
            4 => {
                let upper = Batch::from_fn(x.shape(), |matrix, row, col| {
                    zero_unless(row <= col, x.at(matrix, row, col))
                });
                self.push(upper, move |v| v[a].triangle(Triangle::Upper))
            }
            choice => self.concatenation(a, choice == 5),
        }
    }

    /// Appends rows, or the columns of a transpose, and cuts as many from the start again.
    fn concatenation(&mut self, a: usize, appends_columns: bool) -> usize {
        let (_, rows, cols) = self.values[a].shape();
        let (added, width) = (self.extent(), self.choose(&[cols, cols, 1]));
        let b = self.operand(added, width);
        let (x, y) = (&self.values[a], &self.values[b]);
        let cut = if rows + added > 6 { added } else { 0 };
        let joined =
            Batch::from_fn((x.0.len().max(y.0.len()), rows + added - cut, cols), |matrix, row, col| {
                if row + cut < rows {
                    x.at(matrix, row + cut, col)
                } else {
                    y.at(matrix, row + cut - rows, col)
                }
            });
        self.push(joined, move |v| match appends_columns {
            true => Expr::concat(Axis::Cols, &[v[a].t(), v[b].t()]).t().block(cut.., ..),
            false => Expr::concat(Axis::Rows, &[v[a], v[b]]).block(cut.., ..),
        })
    }

    /// A loop whose state may grow by broadcasting, and whose body has a reduction.
    fn recurrence(&mut self, a: usize) -> usize {
        let (b, axis, count) = (self.partner(a), self.axis(), 1 + self.samples.below(3));
        let full = self.values[a].zip(&self.values[b], |x, _| x);
        let step = |x: Batch, t: usize| {
            let mean = x.reduce(axis, |run| run.iter().sum::<Complex64>() / run.len() as f64);
            x.zip(&mean, |x, mean| (x - mean) * 0.5).zip(&self.values[b], |x, y| x + y / (t + 1) as f64)
        };
        self.push((0..count).fold(full, step), move |v| {
            repeat(count, v[a], |x, t| (x - x.mean(axis)) * 0.5 + v[b] / (t + 1).cast::<T>())
        })
    }

    /// A scan over the columns in either direction, or a loop that each problem leaves after its own steps.
    fn sweep(&mut self, a: usize) -> usize {
        let (x, choice) = (self.values[a].clone(), self.samples.below(3));
        let (batch, _, cols) = x.shape();
        if choice == 2 {
            let halved = Batch::from_fn(x.shape(), |matrix, row, col| {
                x.at(matrix, row, col) / f64::from(1 << (matrix % 3))
            });
            return self.push(halved, move |v| {
                let start = (v[a], Expr::<u32>::zeros((batch, 1, 1)).index(Axis::Batch) % 3);
                repeat_while(2, start, |(_, left)| left.gt(0), |(x, left), _| (x * 0.5, left - 1)).0
            });
        }
        let smoothed = Batch::from_fn(x.shape(), |matrix, row, col| {
            let earlier: Vec<_> = if choice == 0 { (0..=col).collect() } else { (col..cols).rev().collect() };
            earlier.into_iter().fold(Complex64::ZERO, |mean, col| (mean + x.at(matrix, row, col)) * 0.5)
        });
        self.push(smoothed, move |v| {
            let step = |mean: Expr<T>, t| {
                ((mean + v[a].take(Axis::Cols, t)) * 0.5, (mean + v[a].take(Axis::Cols, t)) * 0.5)
            };
            if choice == 0 {
                scan(cols, Expr::zeros((1, 1)), step).1
            } else {
                scan_back(cols, Expr::zeros((1, 1)), step).1
            }
        })
    }

    /// Slice k of problem m has the index (7k + m) mod the extent, where m counts only along rows and columns.
    fn indexing(&mut self, a: usize) -> usize {
        let (x, axis) =
            (self.values[a].clone(), self.choose(&[Axis::Rows, Axis::Cols, Axis::Rows, Axis::Batch]));
        let along = [Axis::Batch, Axis::Rows, Axis::Cols].iter().position(|&own| own == axis).unwrap_or(0);
        let extent = <[usize; 3]>::from(x.shape())[along];
        let index =
            move |matrix: usize, k: usize| (7 * k + if axis == Axis::Batch { 0 } else { matrix }) % extent;
        let indices = move |x: Expr<T>| match axis {
            Axis::Batch => x.index(axis) * 7 % extent as u32,
            _ => {
                (Expr::<u32>::zeros((extent, 1)).index(Axis::Rows) * 7 + x.index(Axis::Batch)) % extent as u32
            }
        };
        // `combine` gets the problem, the element's own place along the axis, and its line.
        let each = |combine: &dyn Fn(usize, usize, Line<'_>) -> Complex64| {
            Batch::from_fn(x.shape(), |matrix, row, col| {
                let line = |k| {
                    let mut place = [matrix, row, col];
                    place[along] = k;
                    x.at(place[0], place[1], place[2])
                };
                combine(matrix, [matrix, row, col][along], &line)
            })
        };
        let senders = |matrix, own| (0..extent).filter(move |&k| index(matrix, k) == own);
        match self.samples.below(4) {
            0 => self.push(each(&|matrix, own, line| line(index(matrix, own))), move |v| {
                v[a].take(axis, indices(v[a]))
            }),
            1 => self.push(each(&|_, own, line| (0..=own).map(line).sum()), move |v| v[a].cumsum(axis)),
            2 => self.push(each(&|matrix, own, line| senders(matrix, own).map(line).sum()), move |v| {
                v[a].scatter_add(axis, indices(v[a]), extent)
            }),
            _ => {
                let replaced = each(&|matrix, own, line| {
                    senders(matrix, own).next_back().map_or(line(own), |k| -line(k))
                });
                self.push(replaced, move |v| v[a].put(axis, indices(v[a]), -v[a]))
            }
        }
    }

    fn reduction(&mut self, a: usize) -> usize {
        let (axis, x) = (self.axis(), self.values[a].clone());
        let mean = |run: &[Complex64]| run.iter().sum::<Complex64>() / run.len() as f64;
        let length =
            |run: &[Complex64]| Complex64::from(run.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt());
        let least =
            |run: &[Complex64]| Complex64::from(run.iter().map(|x| x.re).fold(f64::INFINITY, f64::min));
        match self.samples.below(5) {
            0 => self.push(x.zip(&x.reduce(axis, mean), |x, mean| x - mean), move |v| v[a] - v[a].mean(axis)),
            1 => self.push(x.reduce(Axis::Rows, |run| run.iter().sum()), move |v| v[a].sum(Axis::Rows)),
            2 => self.push(x.reduce(axis, length), move |v| v[a].norm_over(axis).cast()),
            3 => self.push(x.reduce(axis, least), move |v| v[a].real().min_over(axis).cast()),
            _ => {
                let norms =
                    x.0.iter().map(|a| crate::host::single(crate::host::one_norm(a).into())).collect();
                self.push(Batch(norms), move |v| v[a].norm(Norm::One).cast())
            }
        }
    }

    fn product(&mut self, a: usize) -> usize {
        let (_, rows, cols) = self.values[a].shape();
        let (other, choice) = (self.extent(), self.samples.below(3));
        let b = self.operand(if choice == 1 { rows } else { cols }, other);
        let (x, y) = (&self.values[a], &self.values[b]);
        match choice {
            0 => self.push(x.zip_matrices(y, product), move |v| v[a].matmul(v[b])),
            1 => self.push(x.zip_matrices(y, |x, y| product(&adjoint(x), y)), move |v| {
                v[a].adjoint().matmul(v[b])
            }),
            _ => self.push(x.zip_matrices(y, |x, y| product(x, y).transpose().to_owned()), move |v| {
                v[b].t().matmul(v[a].t())
            }),
        }
    }

    /// The matrix is the identity plus a small part of an operand, with its rows rotated where pivoting can cope.
    fn factoring(&mut self, b: usize) -> usize {
        let n = self.values[b].shape().1;
        let a = self.operand(n, n);
        let share = 0.2 / n as f64;
        let near_identity = move |v: &[Expr<T>]| v[a] * share + Expr::identity((n, n));
        let rotated =
            move |e: Expr<T>| Expr::concat(Axis::Rows, &[e.block(n / 2.., ..), e.block(..n / 2, ..)]);
        let rotated_on_host = |a: &Host| Host::from_fn(n, n, |row, col| a[((row + n / 2) % n, col)]);
        let square = Batch::from_fn(self.values[a].shape(), |matrix, row, col| {
            self.values[a].at(matrix, row, col) * share + f64::from(row == col)
        });
        let sides = self.values[b].clone();
        let solved = |matrix_of: &dyn Fn(&Host) -> Host| {
            square.zip_matrices(&sides, |a, b| matrix_of(a).partial_piv_lu().solve(b))
        };
        match self.samples.below(5) {
            0 => self.push(solved(&rotated_on_host), move |v| rotated(near_identity(v)).solve(v[b])),
            1 => {
                self.push(solved(&rotated_on_host), move |v| rotated(near_identity(v)).inverse().matmul(v[b]))
            }
            2 => self.push(solved(&|a| a + adjoint(a)), move |v| {
                (near_identity(v) + near_identity(v).adjoint()).cholesky().solve(v[b])
            }),
            3 => {
                let lower_of_adjoint =
                    |a: &Host| Host::from_fn(n, n, |row, col| a[(col, row)].conj() * f64::from(row >= col));
                self.push(solved(&lower_of_adjoint), move |v| {
                    near_identity(v).adjoint().solve_triangular(Triangle::Lower, v[b])
                })
            }
            _ => {
                let determinants = Batch(
                    square.0.iter().map(|a| crate::host::single(rotated_on_host(a).determinant())).collect(),
                );
                self.push(sides.zip(&determinants, |b, determinant| b * determinant), move |v| {
                    v[b] * rotated(near_identity(v)).determinant()
                })
            }
        }
    }
}
