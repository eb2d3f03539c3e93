(* Calls C both ways that OCaml can, and works inside fibers of effect handlers. *)
type _ Effect.t += Yield : unit Effect.t

let rec build depth = if depth = 0 then [] else string_of_int depth :: build (depth - 1)

let work () =
  let table = Hashtbl.create 64 in
  List.iter (fun word -> Hashtbl.replace table word (Digest.string word)) (build 200);
  ignore (List.sort compare (Hashtbl.fold (fun key _ keys -> key :: keys) table []))

let ready = Queue.create ()

let spawn task =
  let effc (type a) (request : a Effect.t) =
    match request with
    | Yield ->
        Some (fun (rest : (a, unit) Effect.Deep.continuation) ->
            Queue.add (fun () -> Effect.Deep.continue rest ()) ready)
    | _ -> None
  in
  Effect.Deep.try_with task () { effc }

let () =
  print_endline "ready";
  for _ = 1 to 50 do
    spawn (fun () -> while true do work (); Effect.perform Yield done)
  done;
  while true do work (); Queue.pop ready () done
