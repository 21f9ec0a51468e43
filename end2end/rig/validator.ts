import {
  Application,
  Builtin,
  Delay,
  ErrorUPLC,
  Force,
  Lambda,
  UPLCBuiltinTag,
  UPLCConst,
  UPLCProgram,
  type UPLCTerm,
  UPLCVar,
  compileUPLC,
  getNRequiredForces,
} from '@harmoniclabs/uplc';
import { CML, type Script } from '@lucid-evolution/lucid';

function call(name: keyof typeof UPLCBuiltinTag, ...args: UPLCTerm[]): UPLCTerm {
  let term: UPLCTerm = new Builtin(UPLCBuiltinTag[name]);
  for (let forces = getNRequiredForces(UPLCBuiltinTag[name]); forces > 0; forces--) term = new Force(term);
  return args.reduce((applied, arg) => new Application(applied, arg), term);
}

const when = (holds: UPLCTerm, then: UPLCTerm, otherwise: UPLCTerm): UPLCTerm =>
  new Force(call('ifThenElse', holds, new Delay(then), new Delay(otherwise)));
const all = (...tests: UPLCTerm[]) => tests.reduce((a, b) => when(a, b, UPLCConst.bool(false)));
const is = (data: UPLCTerm, constructor: number) =>
  call('equalsInteger', call('fstPair', call('unConstrData', data)), UPLCConst.int(constructor));
const isBefore = (a: UPLCTerm, b: UPLCTerm) =>
  call('lessThanInteger', call('unIData', a), call('unIData', b));

/** Follows a path of field numbers into nested constructors. */
const at = (data: UPLCTerm, ...path: number[]): UPLCTerm =>
  path.reduce((parent, index) => {
    let fields = call('sndPair', call('unConstrData', parent));
    for (let skipped = 0; skipped < index; skipped++) fields = call('tailList', fields);
    return call('headList', fields);
  }, data);

/**
 * A small escrow of our own, with Masumi's datum and redeemers. The buyer may take a refund once the result
 * is overdue or the seller has given way, and may dispute a result before the unlock time. All else is the seller's.
 */
export function escrowValidator(): Script {
  const context = new UPLCVar(0);
  const [transaction, redeemer, datum] = [at(context, 0), at(context, 1), at(context, 2, 1, 0)];
  const [validFrom, validTo, state] = [
    at(transaction, 7, 0, 0, 0),
    at(transaction, 7, 1, 0, 0),
    at(datum, 18),
  ];
  const signedBy = (party: number) =>
    call('equalsData', call('headList', call('unListData', at(transaction, 8))), at(datum, party, 0, 0));
  const refund = all(
    signedBy(0),
    when(is(state, 5), UPLCConst.bool(true), all(is(state, 0), isBefore(at(datum, 13), validFrom))),
  );
  const dispute = all(signedBy(0), is(state, 1), isBefore(validTo, at(datum, 14)));
  const allowed = when(is(redeemer, 3), refund, when(is(redeemer, 1), dispute, signedBy(2)));
  const flat = compileUPLC(
    new UPLCProgram([1, 1, 0], new Lambda(when(allowed, UPLCConst.unit, new ErrorUPLC()))),
  );
  return { type: 'PlutusV3', script: CML.PlutusV3Script.from_raw_bytes(flat).to_cbor_hex() };
}
