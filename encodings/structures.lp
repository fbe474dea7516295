% A structure is any set of instances that violates nothing.
%
% Reads    instance/1, stands_for/2, violated/1
% Derives  chosen(Instance)
%          uses(Process), and uses(Process, Entity, ...) for up to four roles: short forms for users' rules

% Choose any instances.
{ chosen(Instance) } :- instance(Instance).

% Keep the choices that violate nothing.
:- violated(Reason).

% Some instance of the process is chosen.
uses(Process) :- chosen((Process, _)).

% This instance is chosen. Symmetric roles may be given in any order.
uses(Process, First) :-
    stands_for((Process, (First, ())), Instance), chosen(Instance).
uses(Process, First, Second) :-
    stands_for((Process, (First, (Second, ()))), Instance), chosen(Instance).
uses(Process, First, Second, Third) :-
    stands_for((Process, (First, (Second, (Third, ())))), Instance), chosen(Instance).
uses(Process, First, Second, Third, Fourth) :-
    stands_for((Process, (First, (Second, (Third, (Fourth, ()))))), Instance), chosen(Instance).

% For plain clingo: with --project, answers that choose the same instances count once.
#project chosen/1.
#show chosen/1.
