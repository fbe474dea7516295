% Which valid structure is most worth fitting? The one with the lowest predicted score.
%
% The search scores subsets of instances without fitting them. Instances that cannot stand in for each other, such as
% the terms of different equations, are in different blocks, and the scores of the blocks add up.
%
% Reads  chosen(Instance)              from the ground program of the valid structures; instances are numbers here
%        subset(Block, Subset, Cost)   a scored subset. Each block has the empty one, so any structure has a cost
%        member(Subset, Instance)
%        weight(Instance, Cost)        the cost of an instance that no followed subset holds; below 0 if it is wanted

#defined chosen/1.
#defined subset/3.
#defined member/2.
#defined weight/2.

% Follow one subset in each block.
{ follows(Subset) : subset(Block, Subset, _) } = 1 :- subset(Block, _, _).

% The structure holds its members.
scored(Instance) :- follows(Subset), member(Subset, Instance).
:- scored(Instance), not chosen(Instance).

% Pay for the subsets, and for whatever else is chosen, as when a constraint needs it.
#minimize {
    Cost, subset, Subset : follows(Subset), subset(_, Subset, Cost);
    Cost, instance, Instance : chosen(Instance), not scored(Instance), weight(Instance, Cost)
}.

#show chosen/1.
