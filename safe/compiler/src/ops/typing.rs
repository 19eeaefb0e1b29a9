//! The type rule of each operation. It is the only place where shapes and element types are checked.

use super::operation::{Looping, Operation, Over};
use crate::functions::Function;
use crate::types::{
    Axis, DType, Factoring, Fold, Mistake, Op, Result, Shape, Type, expect_indexable, shapes,
};
use smallvec::{SmallVec, smallvec};

pub(crate) type Types = SmallVec<[Type; 3]>;

impl Operation {
    /// The types of the results for operands of these types.
    pub(crate) fn result_types(&self, operands: &[Type]) -> Result<Types> {
        let mut types = Types::new();
        self.for_each_result_type(operands, |own| types.push(own)).map(|()| types)
    }

    /// The same without a list, whose copies would be a third of the time that a call takes to record.
    #[inline]
    pub(crate) fn for_each_result_type(&self, operands: &[Type], mut visit: impl FnMut(Type)) -> Result<()> {
        let only = || self.exactly(operands).map(|[only]| only);
        let result = match *self {
            Self::Input(_, own) | Self::Constant(_, own) | Self::State(_, _, own) | Self::Identity(own) => {
                self.exactly(operands).map(|[]| own)?
            }
            Self::Index(Axis::All, _) => {
                return Err(Mistake::Shape("an index goes along the batch, the rows or the columns".into()));
            }
            Self::Index(axis, extent) => {
                Type::new(DType::Index, axis.resized((1, 1).into(), expect_indexable(extent)?))
            }
            Self::Map(function) => self.mapped(function, operands)?,
            Self::Select => {
                let [condition, if_true, if_false] = self.exactly(operands)?;
                self.expect_dtype(DType::Bool, &[condition])?;
                Type::new(self.expect_dtype(if_true.dtype, &[if_false])?, self.broadcast(operands)?)
            }
            Self::Cast(dtype) => Type { dtype, ..only()? },
            Self::Broadcast(shape) => {
                only()?.shape.expect_fits(shape)?;
                Type { shape, ..only()? }
            }
            Self::Transpose => Type { shape: only()?.shape.transposed(), ..only()? },
            Self::Block { row, col, rows, cols } => {
                let Type { dtype, shape: whole } = only()?;
                if row.saturating_add(rows) > whole.rows || col.saturating_add(cols) > whole.cols {
                    return Err(Mistake::Shape(format!("{whole} has no {rows}×{cols} at ({row}, {col})")));
                }
                Type::new(dtype, (whole.batch, rows, cols))
            }
            Self::Diagonal => {
                let Type { dtype, shape } = only()?;
                Type::new(dtype, (shape.batch, shape.rows.min(shape.cols), 1))
            }
            Self::Concat(axis) => {
                let shape = concatenated(axis, operands)?;
                Type::new(self.expect_dtype(operands[0].dtype, operands)?, shape)
            }
            Self::Reshape(wanted) => Type { shape: only()?.shape.reshaped(wanted)?, ..only()? },
            Self::Reduce(fold, over) => reduced(fold, over, only()?)?,
            Self::Product(ops) => {
                let [left, right] = self.exactly(operands)?;
                let read = |own: Type, op| if op == Op::Plain { own.shape } else { own.shape.transposed() };
                let shape = shapes::product(read(left, ops[0]), read(right, ops[1]))?;
                Type::new(self.expect_dtype(left.dtype, &[right])?, shape)
            }
            Self::Factoring(factoring) => {
                return self.factored(factoring, operands).map(|all| all.into_iter().for_each(visit));
            }
            Self::Draw(_, own) => {
                let numbers: [Type; 5] = self.exactly(operands)?;
                self.expect_dtype(DType::Index, &numbers)?;
                expect_indexable(own.shape.rows.saturating_mul(own.shape.cols))?;
                own
            }
            Self::Take(axis) => {
                let [whole, indices] = self.exactly(operands)?;
                self.expect_dtype(DType::Index, &[indices])?;
                Type { shape: shapes::taken(whole.shape, axis, indices.shape)?, ..whole }
            }
            Self::SearchSorted(axis) => {
                let [sorted, points] = self.exactly(operands)?;
                if self.expect_dtype(sorted.dtype, &[points])?.is_complex() {
                    return Err(refusal("search_sorted", sorted.dtype));
                }
                Type::new(DType::Index, shapes::searched(sorted.shape, axis, points.shape)?)
            }
            Self::CumulativeSum(_) => only()?,
            Self::Hint(_) => *operands.first().ok_or_else(|| self.miscounted(1, operands))?,
            Self::Scatter(_, axis, count) => {
                let [terms, indices] = self.exactly(operands)?;
                self.expect_dtype(DType::Index, &[indices])?;
                if shapes::taken(terms.shape, axis, indices.shape)? != terms.shape {
                    return Err(Mistake::Shape(format!("{terms} has not one slice for each of {indices}")));
                }
                Type { shape: axis.resized(terms.shape, expect_indexable(count)?), ..terms }
            }
            Self::Require(_) => Type::new(self.expect_dtype(DType::Bool, operands)?, only()?.shape),
            Self::Repeat(looping) => {
                return carried(looping, operands).map(|all| all.into_iter().for_each(visit));
            }
        };
        visit(result);
        Ok(())
    }

    #[inline(always)]
    fn exactly<const N: usize>(&self, operands: &[Type]) -> Result<[Type; N]> {
        operands.try_into().map_err(|_| self.miscounted(N, operands))
    }

    fn miscounted(&self, wanted: usize, operands: &[Type]) -> Mistake {
        Mistake::Type(format!("`{self}` takes {wanted} operands, not {}", operands.len()))
    }

    #[inline(always)]
    fn expect_dtype(&self, dtype: DType, operands: &[Type]) -> Result<DType> {
        match operands.iter().find(|operand| operand.dtype != dtype) {
            Some(other) => Err(Mistake::Type(format!("`{self}` needs {}, not {other}", dtype.name()))),
            None => Ok(dtype),
        }
    }

    #[inline(always)]
    fn broadcast(&self, operands: &[Type]) -> Result<Shape> {
        operands[1..].iter().try_fold(operands[0].shape, |common, &Type { shape, .. }| {
            common.broadcast(shape).ok_or_else(|| {
                Mistake::Shape(format!(
                    "`{self}` cannot combine {common} and {shape}; only an extent of 1 broadcasts"
                ))
            })
        })
    }

    #[inline(always)]
    fn mapped(&self, function: Function, operands: &[Type]) -> Result<Type> {
        if operands.len() != function.arity() {
            return Err(self.miscounted(function.arity(), operands));
        }
        let dtype = self.expect_dtype(operands[0].dtype, operands)?;
        let result = function.result(dtype).ok_or_else(|| refusal(function.name(), dtype))?;
        Ok(Type::new(result, self.broadcast(operands)?))
    }

    fn factored(&self, factoring: Factoring, operands: &[Type]) -> Result<Types> {
        let (Some(&Type { dtype, shape: a }), Some(&last)) = (operands.first(), operands.last()) else {
            return Err(self.miscounted(1, operands));
        };
        self.expect_dtype(dtype, &[last])?;
        let steps = a.rows.min(a.cols);
        let matrices = |rows, cols| Type::new(dtype, (a.batch, rows, cols));
        let reals = |rows| Type::new(dtype.real(), (a.batch, rows, 1));
        let square = |name| shapes::expect_square(a, name).map(|()| matrices(a.rows, a.rows));
        let solution = || shapes::solution(a, last.shape).map(|shape| Type::new(dtype, shape));
        let pivots = Type::new(DType::Index, (a.batch, a.rows, 1));
        let complex = |cols| square("eig").map(|_| Type::new(dtype.as_complex(), (a.batch, a.rows, cols)));
        let (arity, results): (_, Types) = match factoring {
            Factoring::Solve | Factoring::CholeskySolve | Factoring::TriangularSolve(..) => {
                (2, smallvec![solution()?])
            }
            Factoring::Inverse => (1, smallvec![square("inverse")?]),
            Factoring::Determinant => (1, square("determinant").map(|_| smallvec![matrices(1, 1)])?),
            Factoring::LogDeterminant => {
                (1, square("log_determinant").map(|_| smallvec![matrices(1, 1), reals(1)])?)
            }
            Factoring::Lu => (1, smallvec![square("lu")?, pivots]),
            Factoring::LuSolve if operands.get(1) != Some(&pivots) => {
                return Err(Mistake::Type(format!("`{self}` needs the pivots of {a}")));
            }
            Factoring::LuSolve => (3, smallvec![solution()?]),
            Factoring::Cholesky => (1, smallvec![square("cholesky")?]),
            Factoring::Qr => (1, smallvec![matrices(a.rows, steps), matrices(steps, a.cols)]),
            Factoring::R => (1, smallvec![matrices(steps, a.cols)]),
            Factoring::LeastSquares(_) => {
                let x = shapes::least_squares(a, last.shape)?;
                (2, smallvec![Type::new(dtype, x), Type::new(DType::Index, (x.batch, 1, 1))])
            }
            Factoring::Eigh => (1, smallvec![square("eigh")?, reals(steps)]),
            Factoring::Eigenvalues => (1, square("eigh").map(|_| smallvec![reals(steps)])?),
            Factoring::Svd => (1, smallvec![matrices(a.rows, steps), matrices(a.cols, steps), reals(steps)]),
            Factoring::SingularValues => (1, smallvec![reals(steps)]),
            Factoring::Eig => (1, smallvec![complex(a.rows)?, complex(1)?]),
            Factoring::GeneralEigenvalues => (1, smallvec![complex(1)?]),
            Factoring::Exponential => (1, smallvec![square("expm")?]),
            Factoring::ExponentialSlope => (2, smallvec![solution()?]),
            Factoring::BandedSolve(below) => {
                let above = a.cols.saturating_sub(below).saturating_sub(1);
                (2, smallvec![Type::new(dtype, shapes::banded_solution(a, [below, above], last.shape)?)])
            }
        };
        if operands.len() == arity { Ok(results) } else { Err(self.miscounted(arity, operands)) }
    }
}

fn refusal(name: &str, dtype: DType) -> Mistake {
    Mistake::Type(if dtype.is_complex() {
        format!("`{name}` needs real numbers; take `abs` or `real` of complex ones first")
    } else {
        format!("`{name}` does not take {}", dtype.name())
    })
}

fn concatenated(axis: Axis, pieces: &[Type]) -> Result<Shape> {
    let Some(first) = pieces.first().filter(|_| axis != Axis::All) else {
        return Err(Mistake::Shape(
            "concatenation needs at least one piece, and goes along the batch, the rows or the columns"
                .into(),
        ));
    };
    pieces[1..].iter().try_fold(first.shape, |so_far, &Type { shape: piece, .. }| {
        let across = axis.resized(so_far, 1).broadcast(axis.resized(piece, 1));
        let mismatch = || Mistake::Shape(format!("cannot concatenate {so_far} and {piece} along {axis:?}"));
        Ok(axis.resized(across.ok_or_else(mismatch)?, axis.extent(so_far).saturating_add(axis.extent(piece))))
    })
}

fn reduced(fold: Fold, over: Over, Type { dtype, shape }: Type) -> Result<Type> {
    use crate::types::Extreme::{Greatest, Least};
    let (result, terms) = match over {
        Over::Axis(axis) => (axis.resized(shape, 1), axis.extent(shape)),
        Over::EachMatrix => ((shape.batch, 1, 1).into(), shape.size()),
    };
    // The name of each fold that has no value for an empty run. `all` and `any` have one.
    let needs_terms = match fold {
        Fold::Sum | Fold::SumAbs | Fold::MaxAbs | Fold::Hypot => None,
        Fold::Value(_) if dtype == DType::Bool => None,
        Fold::Mean => Some("mean"),
        Fold::Value(Least) => Some("min_over"),
        Fold::Value(Greatest) => Some("max_over"),
        Fold::Index(Least) => Some("argmin"),
        Fold::Index(Greatest) => Some("argmax"),
    };
    if let (Some(name), Over::Axis(axis)) = (needs_terms, over) {
        if fold != Fold::Mean && dtype.is_complex() {
            return Err(refusal(name, dtype));
        }
        if terms == 0 && !result.is_empty() {
            return Err(Mistake::Shape(format!("{shape} has no `{name}` over {axis:?}")));
        }
    }
    if let Fold::Index(_) = fold {
        expect_indexable(terms)?;
    }
    Ok(Type::new(fold.result(dtype), result))
}

/// A state has one type at the start of the loop, and before and after each step. A history has the kept
/// values side by side.
fn carried(looping: Looping, operands: &[Type]) -> Result<Types> {
    let [states, nexts, kept, starts, _] = looping.split(operands);
    if states != nexts || states != starts {
        return Err(Mistake::Type("the states of a loop change their types".into()));
    }
    let history = |&own: &Type| {
        let cols = own.shape.cols.saturating_mul(looping.kept_steps as usize);
        Type { shape: Shape { cols, ..own.shape }, ..own }
    };
    Ok(states.iter().copied().chain(kept.iter().map(history)).collect())
}
